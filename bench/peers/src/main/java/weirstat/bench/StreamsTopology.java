package weirstat.bench;

import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.processor.api.ContextualFixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;
import org.apache.kafka.streams.state.Stores;
import org.apache.kafka.streams.state.WindowBytesStoreSupplier;
import org.apache.kafka.streams.state.WindowStore;

/**
 * The three jobs, each with one repartition and in-memory stores. They are exact: a store serializes its value at
 * every update, which for a sketch would be tens of kilobytes a record.
 */
final class StreamsTopology {
  /** Tasks drift apart in a backfill, and a record later than this would be dropped. */
  private static final Duration GRACE = Duration.ofMinutes(5);
  private static final TimeWindows WINDOWS = TimeWindows.ofSizeAndGrace(Run.WINDOW, GRACE);

  static Topology build(Run run, Runnable onRepartitioned) {
    var builder = new StreamsBuilder();
    var parser = new ClickParser(run.job());
    Serde<Click> parse = Serdes.serdeFrom((topic, click) -> null, (topic, record) -> parser.parse(record));
    KStream<String, Click> clicks = builder.stream(run.topic(), Consumed.with(Serdes.String(), parse)
        .withTimestampExtractor((record, partitionTime) -> ((Click) record.value()).time));

    KStream<Windowed<String>, String> rows = switch (run.job()) {
      case DISTINCT -> {
        builder.addStateStore(Stores.windowStoreBuilder(store("seen"), Serdes.String(), Serdes.ByteArray()));
        var users = clicks.map((key, click) -> KeyValue.pair(click.group, click.item));
        yield count(repartition(users, Serdes.String(), onRepartitioned).processValues(FirstVisits::new, "seen"))
            .mapValues(StreamsTopology::row);
      }
      case WINDOW -> {
        var sizes = clicks.map((key, click) -> KeyValue.pair(click.group, click.bytes));
        yield repartition(sizes, Serdes.Long(), onRepartitioned)
            .groupByKey()
            .windowedBy(WINDOWS)
            .aggregate(Summary.Totals::new, (country, bytes, totals) -> totals.add(bytes),
                Materialized.<String, Summary.Totals>as(store("totals")).withValueSerde(totalsSerde()))
            .toStream()
            .mapValues((key, totals) -> totals.rows(key.window().start(), key.key()).get(0));
      }
      case TOP -> {
        var pages = clicks.map((key, click) -> KeyValue.pair(click.item, ""));
        yield count(repartition(pages, Serdes.String(), onRepartitioned))
            .filter(new Leaders()::admits)
            .mapValues(StreamsTopology::row);
      }
    };
    rows.selectKey((key, row) -> key.toString()).to(run.name(), Produced.with(Serdes.String(), Serdes.String()));
    return builder.build();
  }

  private static <V> KStream<String, V> repartition(KStream<String, V> stream, Serde<V> values, Runnable onRecord) {
    return stream.repartition(Repartitioned.with(Serdes.String(), values)).peek((key, value) -> onRecord.run());
  }

  private static KStream<Windowed<String>, Long> count(KStream<String, String> stream) {
    return stream.groupByKey().windowedBy(WINDOWS).count(Materialized.as(store("counts"))).toStream();
  }

  private static String row(Windowed<String> key, long count) {
    return Run.row(key.window().start(), key.key(), count);
  }

  private static WindowBytesStoreSupplier store(String name) {
    return Stores.inMemoryWindowStore(name, Run.WINDOW.plus(GRACE), Run.WINDOW, false);
  }

  private static Serde<Summary.Totals> totalsSerde() {
    return Serdes.serdeFrom(
        (topic, totals) -> ByteBuffer.allocate(4 * Long.BYTES)
            .putLong(totals.count).putLong(totals.sum).putLong(totals.min).putLong(totals.max).array(),
        (topic, bytes) -> {
          var in = ByteBuffer.wrap(bytes);
          var totals = new Summary.Totals();
          totals.count = in.getLong();
          totals.sum = in.getLong();
          totals.min = in.getLong();
          totals.max = in.getLong();
          return totals;
        });
  }

  /** Passes a user's first record in each window and country. */
  private static final class FirstVisits extends ContextualFixedKeyProcessor<String, String, String> {
    private static final byte[] PRESENT = {};
    private WindowStore<String, byte[]> seen;

    @Override
    public void process(FixedKeyRecord<String, String> record) {
      if (seen == null) {
        seen = context().getStateStore("seen");
      }
      String visit = record.key() + record.value();
      long start = Run.windowStart(record.timestamp());
      if (seen.fetch(visit, start) == null) {
        seen.put(visit, PRESENT, start);
        context().forward(record);
      }
    }
  }

  /**
   * Passes only counts that are among a window's largest so far, which saves a second repartition. It needs no
   * store: counts only grow, so after a restart it merely passes more.
   */
  private static final class Leaders {
    private final Map<Long, Map<String, Long>> windows = new HashMap<>();

    boolean admits(Windowed<String> page, long count) {
      var leaders = windows.computeIfAbsent(page.window().start(), start -> new HashMap<>());
      leaders.put(page.key(), count);
      if (leaders.size() > Run.TOP) {
        leaders.remove(Collections.min(leaders.entrySet(), Map.Entry.comparingByValue()).getKey());
      }
      return leaders.containsKey(page.key());
    }
  }
}
