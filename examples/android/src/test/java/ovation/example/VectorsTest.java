package ovation.example;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.gson.Gson;
import com.google.gson.JsonObject;
import com.google.protobuf.MessageLite;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import org.junit.jupiter.api.Test;
import ovation.v1.ClientFrame;
import ovation.v1.ServerFrame;

class VectorsTest {
  record Vector(String name, String type, JsonObject json, String hex) {}

  @Test
  void everyVectorDecodesAndEncodesToTheSameBytes() throws Exception {
    String text = Files.readString(Path.of("../../protocol/vectors.json"));
    Vector[] vectors = new Gson().fromJson(text, Vector[].class);
    assertTrue(vectors.length > 0);
    for (Vector vector : vectors) {
      byte[] bytes = HexFormat.of().parseHex(vector.hex());
      MessageLite message;
      Enum<?> kind;
      if (vector.type().equals("ClientFrame")) {
        message = ClientFrame.parseFrom(bytes);
        kind = ((ClientFrame) message).getRequestCase();
      } else {
        message = ServerFrame.parseFrom(bytes);
        kind = ((ServerFrame) message).getMessageCase();
      }
      assertEquals(vector.hex(), HexFormat.of().formatHex(message.toByteArray()), vector.name());
      // Unknown fields would survive the round trip too.
      String field = kind.name().replace("_", "");
      assertTrue(vector.json().keySet().stream().anyMatch(field::equalsIgnoreCase), vector.name());
    }
  }
}
