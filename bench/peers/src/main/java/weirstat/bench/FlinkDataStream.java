package weirstat.bench;

import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.serialization.AbstractDeserializationSchema;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

/** Event-time windows whose accumulators are sketches. */
public final class FlinkDataStream {
  public static void main(String[] args) throws Exception {
    var run = Run.of(args);
    var source = KafkaSource.<Click>builder()
        .setBootstrapServers(run.brokers())
        .setTopics(run.topic())
        .setGroupId(run.name())
        .setProperty("max.poll.records", "10000")
        .setStartingOffsets(OffsetsInitializer.earliest())
        .setBounded(OffsetsInitializer.latest())
        .setValueOnlyDeserializer(new Parse(run.job()))
        .build();
    var watermarks = WatermarkStrategy.<Click>forMonotonousTimestamps()
        .withTimestampAssigner((click, kafkaTime) -> click.time);

    var flink = FlinkCluster.start(run.name());
    flink.fromSource(source, watermarks, "clicks")
        .keyBy(click -> click.group)
        .window(TumblingEventTimeWindows.of(Run.WINDOW))
        .aggregate(new Summarise(run.job()), new Report())
        .print();
    flink.execute();
  }

  private static final class Parse extends AbstractDeserializationSchema<Click> {
    private final ClickParser parser;

    Parse(Run.Job job) {
      parser = new ClickParser(job);
    }

    @Override
    public Click deserialize(byte[] record) {
      return parser.parse(record);
    }
  }

  private record Summarise(Run.Job job) implements AggregateFunction<Click, Summary, Summary> {
    @Override
    public Summary createAccumulator() {
      return Summary.of(job);
    }

    @Override
    public Summary add(Click click, Summary summary) {
      return summary.add(click);
    }

    @Override
    public Summary getResult(Summary summary) {
      return summary;
    }

    @Override
    public Summary merge(Summary left, Summary right) {
      throw new UnsupportedOperationException("tumbling windows never merge");
    }
  }

  private static final class Report implements WindowFunction<Summary, String, String, TimeWindow> {
    @Override
    public void apply(String group, TimeWindow window, Iterable<Summary> summaries, Collector<String> out) {
      summaries.forEach(summary -> summary.rows(window.getStart(), group).forEach(out::collect));
    }
  }
}
