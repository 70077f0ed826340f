// Sends two check-ins with Kafka's Java client and Jackson. Run:
//   java -cp "$(deploy/services classpath)" examples/SendCheckins.java

import com.fasterxml.jackson.databind.ObjectMapper;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;

public class SendCheckins {
    public record Checkin(String user, long time, String place, Double lat, Double lon, String tz) {}

    public static void main(String[] arguments) throws Exception {
        String topic = System.getenv().getOrDefault("MOBTREE_NAMESPACE", "mobtree") + ".checkins";
        Map<String, Object> settings = Map.of(
                "bootstrap.servers", System.getenv().getOrDefault("MOBTREE_KAFKA", "127.0.0.1:9092"),
                "compression.type", "zstd");
        long now = Instant.now().toEpochMilli();
        List<Checkin> checkins = List.of(
                new Checkin("ann", now, "cafe-17", 35.68, 139.76, "Asia/Tokyo"),
                new Checkin("bob", now, null, 52.52, 13.40, null));

        try (var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer())) {
            // A message may hold one event or many, and needs no key. get() throws if it was not delivered.
            byte[] value = new ObjectMapper().writeValueAsBytes(checkins);
            producer.send(new ProducerRecord<>(topic, value)).get();
        }
    }
}
