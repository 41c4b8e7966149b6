package weirstat.bench;

import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** The least that a Java program can do: one loop, sketches on the heap, no commits and no recovery. */
public final class ConsumerLoop {
  public static void main(String[] args) {
    var run = Run.of(args);
    var parser = new ClickParser(run.job());
    var windows = new HashMap<Long, Map<String, Summary>>();
    Map<String, Object> settings = Map.of("bootstrap.servers", run.brokers(), "max.poll.records", 10_000);

    try (var consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
      var partitions = consumer.partitionsFor(run.topic()).stream()
          .map(partition -> new TopicPartition(run.topic(), partition.partition()))
          .toList();
      consumer.assign(partitions);
      consumer.seekToBeginning(partitions);
      for (long read = 0; read < run.records(); ) {
        for (var record : consumer.poll(Duration.ofMillis(100))) {
          Click click = parser.parse(record.value());
          windows
              .computeIfAbsent(Run.windowStart(click.time), start -> new HashMap<>())
              .computeIfAbsent(click.group, group -> Summary.of(run.job()))
              .add(click);
          read++;
        }
      }
    }
    windows.forEach((start, groups) ->
        groups.forEach((group, summary) -> summary.rows(start, group).forEach(System.out::println)));
  }
}
