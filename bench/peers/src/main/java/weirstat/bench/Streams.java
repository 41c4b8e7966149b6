package weirstat.bench;

import java.util.Properties;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;

/** Runs a Kafka Streams topology, exactly once, until it has seen every record. It writes rows to the topic NAME. */
public final class Streams {
  public static void main(String[] args) throws InterruptedException {
    var run = Run.of(args);
    var repartitioned = new AtomicLong();
    // Closing flushes the caches and commits.
    try (var streams = new KafkaStreams(StreamsTopology.build(run, repartitioned::incrementAndGet), settings(run))) {
      streams.start();
      while (streams.state() != KafkaStreams.State.RUNNING || repartitioned.get() < run.records()) {
        if (streams.state() == KafkaStreams.State.ERROR) {
          throw new IllegalStateException("the stream thread failed");
        }
        Thread.sleep(50);
      }
    }
  }

  private static Properties settings(Run run) {
    var settings = new Properties();
    settings.put("application.id", run.name());
    settings.put("bootstrap.servers", run.brokers());
    settings.put("processing.guarantee", "exactly_once_v2");
    settings.put("default.key.serde", Serdes.StringSerde.class);
    // Rare commits and a large cache spare it most changelog writes.
    settings.put("commit.interval.ms", Run.COMMIT_INTERVAL.toMillis());
    settings.put("statestore.cache.max.bytes", 256L << 20);
    settings.put("producer.transaction.timeout.ms", 60_000);
    settings.put("producer.compression.type", "lz4");
    settings.put("producer.batch.size", 256 << 10);
    settings.put("consumer.max.poll.records", 10_000);
    return settings;
  }
}
