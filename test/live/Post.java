import module java.base;
import module java.net.http;

/** Posts args[1] to the URL args[0] with the default client, which offers `Upgrade: h2c`, and prints the response. */
void main(String[] args) throws Exception {
  var request = HttpRequest.newBuilder(URI.create(args[0])).POST(HttpRequest.BodyPublishers.ofString(args[1])).build();
  try (var client = HttpClient.newHttpClient()) {
    IO.println(client.send(request, HttpResponse.BodyHandlers.ofString()).body());
  }
}
