import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import java.util.zip.CRC32;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Runs producers of Kafka's Java client. Usage: BROKER. Each input line is one command with tab-separated fields.
 * Prints "ok" once the broker has acknowledged the command:
 *
 * <pre>
 * create PRODUCER SETTING=VALUE...
 * begin|commit|abort PRODUCER
 * send PRODUCER TOPIC murmur2|crc32 KEY VALUE PADDING_LENGTH HEADER=VALUE...
 * </pre>
 */
public class Produce {
  public static void main(String[] args) throws Exception {
    Map<String, KafkaProducer<String, String>> producers = new HashMap<>();
    for (String line; (line = IO.readln()) != null; IO.println("ok")) {
      String[] fields = line.split("\t", -1);
      var producer = producers.get(fields[1]);
      switch (fields[0]) {
        case "create" -> producers.put(fields[1], createProducer(args[0], parsePairs(fields, 2)));
        case "begin" -> producer.beginTransaction();
        case "commit" -> producer.commitTransaction();
        case "abort" -> producer.abortTransaction();
        case "send" -> sendRecord(producer, fields);
        default -> throw new IllegalArgumentException("unknown command " + fields[0]);
      }
    }
  }

  static Map<String, String> parsePairs(String[] fields, int startIndex) {
    Map<String, String> pairs = new HashMap<>();
    for (int index = startIndex; index < fields.length; index++) {
      String[] pair = fields[index].split("=", 2);
      pairs.put(pair[0], pair[1]);
    }
    return pairs;
  }

  static KafkaProducer<String, String> createProducer(String broker, Map<String, String> settings) {
    Map<String, Object> config = new HashMap<>(settings);
    config.putAll(Map.of("bootstrap.servers", broker, "linger.ms", "0", "retry.backoff.ms", "10"));
    var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer());
    if (config.containsKey("transactional.id")) producer.initTransactions();
    return producer;
  }

  static void sendRecord(KafkaProducer<String, String> producer, String[] fields) throws Exception {
    String topic = fields[2];
    String key = fields[4];
    Integer partition = null;
    if (fields[3].equals("crc32")) {
      // The default partitioner of librdkafka.
      var checksum = new CRC32();
      checksum.update(key.getBytes(StandardCharsets.UTF_8));
      partition = (int) (checksum.getValue() % producer.partitionsFor(topic).size());
    }
    var record = new ProducerRecord<>(topic, partition, key, fields[5] + " ".repeat(Integer.parseInt(fields[6])));
    parsePairs(fields, 7).forEach((name, value) -> record.headers().add(name, value.getBytes(StandardCharsets.UTF_8)));
    producer.send(record).get();
  }
}
