package ovation.example;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;

/** The real binary, on a free loopback port. */
final class Server {
  private static final String BINARY =
      System.getenv().getOrDefault("TEST_BINARY", "../../target/debug/ovation");

  final String origin;
  private final String address;
  private final String data;
  private Process process;

  Server(Path data) throws IOException {
    try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getByName("127.0.0.1"))) {
      this.address = "127.0.0.1:" + free.getLocalPort();
    }
    this.origin = "http://" + address;
    this.data = data.toString();
  }

  void start() throws Exception {
    process = new ProcessBuilder(BINARY, "serve", "--listen", address, "--data-dir", data)
        .redirectErrorStream(true).redirectOutput(ProcessBuilder.Redirect.DISCARD).start();
    for (int tries = 0; ; tries++) {
      try {
        URI.create(origin + "/readyz").toURL().openStream().close();
        return;
      } catch (IOException notYet) {
        if (tries == 200 || !process.isAlive()) {
          throw notYet;
        }
        Thread.sleep(100);
      }
    }
  }

  void kill() throws InterruptedException {
    if (process != null) {
      process.destroyForcibly().waitFor();
    }
  }

  String token(String user) throws IOException {
    Process tool = new ProcessBuilder(BINARY, "token", "--user", user, "--data-dir", data).start();
    return new String(tool.getInputStream().readAllBytes(), StandardCharsets.UTF_8).trim();
  }
}
