package weirstat.bench;

import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.util.stream.IntStream;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.types.Row;

/** Window table functions, which Flink plans as a local and a global aggregation. */
public final class FlinkSql {
  private static final String TABLE = """
      CREATE TABLE %s (
        `time` TIMESTAMP_LTZ(3), %s,
        WATERMARK FOR `time` AS `time` - INTERVAL '0.001' SECOND
      ) WITH (
        'connector' = 'kafka', 'properties.bootstrap.servers' = '%s', 'topic' = '%s',
        'properties.group.id' = '%s', 'properties.max.poll.records' = '10000',
        'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset',
        'format' = 'json', 'json.timestamp-format.standard' = 'ISO-8601'
      )""";
  private static final String WINDOWS =
      "TABLE(TUMBLE(TABLE clicks, DESCRIPTOR(`time`), INTERVAL '%d' SECOND(3)))".formatted(Run.WINDOW.toSeconds());

  public static void main(String[] args) throws Exception {
    var run = Run.of(args);
    var tables = StreamTableEnvironment.create(FlinkCluster.start(run.name()));
    tables.getConfig().setLocalTimeZone(ZoneOffset.UTC);
    tables.executeSql(source("clicks", columns(run.job()), run.brokers(), run.topic(), run.name()));
    try (var rows = tables.executeSql(query(run.job())).collect()) {
      rows.forEachRemaining(FlinkSql::print);
    }
  }

  static String source(String table, String columns, String brokers, String topic, String group) {
    return TABLE.formatted(table, columns, brokers, topic, group);
  }

  /** Undeclared columns are not decoded. */
  private static String columns(Run.Job job) {
    return switch (job) {
      case DISTINCT -> "country STRING, `user` STRING";
      case WINDOW -> "country STRING, `bytes` BIGINT";
      case TOP -> "page STRING";
    };
  }

  private static String query(Run.Job job) {
    String byCountry = "SELECT window_start, country, %s FROM %s GROUP BY window_start, window_end, country";
    return switch (job) {
      case DISTINCT -> byCountry.formatted("COUNT(DISTINCT `user`)", WINDOWS);
      case WINDOW -> byCountry.formatted("COUNT(*), SUM(`bytes`), MIN(`bytes`), MAX(`bytes`)", WINDOWS);
      case TOP -> """
          SELECT window_start, page, n FROM (
            SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY n DESC) AS place
            FROM (SELECT window_start, window_end, page, COUNT(*) AS n FROM %s GROUP BY window_start, window_end, page)
          ) WHERE place <= %d""".formatted(WINDOWS, Run.TOP);
    };
  }

  private static void print(Row row) {
    long start = row.<LocalDateTime>getFieldAs(0).toInstant(ZoneOffset.UTC).toEpochMilli();
    long[] values = IntStream.range(2, row.getArity()).mapToLong(row::<Long>getFieldAs).toArray();
    System.out.println(Run.row(start, row.getFieldAs(1), values));
  }
}
