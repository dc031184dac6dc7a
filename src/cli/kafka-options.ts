import { type Command, InvalidArgumentError, Option } from "commander";
import { InputError } from "../core/errors.js";
import { readText } from "../core/files.js";
import type { KafkaSettings } from "../live/kafka/cluster.js";
import { createIntegerParser } from "./options.js";

export interface KafkaFlags {
  readonly kafka?: string[];
  readonly topicPrefix?: string;
  readonly partitions?: number;
  readonly acceptDataLoss?: string[];
  readonly kafkaTls?: boolean;
  readonly kafkaCa?: string;
  readonly kafkaCert?: string;
  readonly kafkaKey?: string;
  readonly kafkaSasl?: NonNullable<KafkaSettings["sasl"]>["mechanism"];
}

function parseBrokerList(text: string): string[] {
  const brokers = text.split(",").map((broker) => broker.trim());
  if (brokers.every((broker) => /^[^\s:/]+:\d+$/.test(broker))) return brokers;
  throw new InvalidArgumentError("Expected HOST:PORT, or a comma-separated list of them.");
}

function parseTopicPrefix(text: string): string {
  if (/^[\w.-]{1,200}$/.test(text)) return text;
  throw new InvalidArgumentError("Expected 1 to 200 letters, digits, dots, dashes or underscores.");
}

function parseLossIds(text: string, previousIds: string[] = []): string[] {
  const ids = text.split(",").map((id) => id.trim());
  if (ids.every((id) => /^(events|journal)-\d+-\d+$/.test(id))) return [...previousIds, ...ids];
  throw new InvalidArgumentError("Expected the id that the stopped partition reports, such as events-3-1200.");
}

export function addKafkaOptions(command: Command): Command {
  return command
    .optionsGroup("Kafka:")
    .option("--kafka <brokers>", "comma-separated brokers, each HOST:PORT", parseBrokerList)
    .option(
      "--topic-prefix <prefix>",
      "prefix of the topics PREFIX.events, .decisions and .journal (default: sortie)",
      parseTopicPrefix,
    )
    .option("--kafka-tls", "connect over TLS")
    .option("--kafka-ca <file>", "connect over TLS, and trust this CA certificate")
    .option("--kafka-cert <file>", "connect over TLS with this client certificate")
    .option("--kafka-key <file>", "private key of the client certificate")
    .addOption(
      new Option(
        "--kafka-sasl <mechanism>",
        "authenticate with SORTIE_KAFKA_USERNAME and SORTIE_KAFKA_PASSWORD",
      ).choices(["plain", "scram-sha-256", "scram-sha-512"]),
    );
}

export function addKafkaServeOptions(command: Command): Command {
  return addKafkaOptions(command)
    .option("--partitions <n>", "partition count of newly created topics (default: 6)", createIntegerParser(1, 1000))
    .option(
      "--accept-data-loss <ids>",
      "continue after the data losses with these ids, which stopped partitions report",
      parseLossIds,
    );
}

/**
 * Returns the Kafka settings, with the TLS files read and the SASL credentials from the environment, or undefined
 * without `--kafka`.
 */
export async function readKafkaSettings(flags: KafkaFlags): Promise<KafkaSettings | undefined> {
  const {
    kafka: brokers,
    topicPrefix,
    partitions,
    acceptDataLoss,
    kafkaTls,
    kafkaCa,
    kafkaCert,
    kafkaKey,
    kafkaSasl: mechanism,
  } = flags;
  if (brokers === undefined) return undefined;
  const [ca, cert, key] = await Promise.all(
    [kafkaCa, kafkaCert, kafkaKey].map((path) => (path === undefined ? undefined : readText(path))),
  );
  const { SORTIE_KAFKA_USERNAME: username = "", SORTIE_KAFKA_PASSWORD: password = "" } = process.env;
  if (mechanism && !(username && password))
    throw new InputError("--kafka-sasl needs SORTIE_KAFKA_USERNAME and SORTIE_KAFKA_PASSWORD in the environment");
  return {
    brokers,
    topicPrefix,
    partitions,
    acceptDataLoss,
    tls: kafkaTls || ca || cert || key ? { ca, cert, key } : undefined,
    sasl: mechanism && { mechanism, username, password },
  };
}
