package weirstat.bench;

import java.time.ZoneOffset;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;

/** An interval join or MATCH_RECOGNIZE into a topic. Its arguments are: join|pattern BROKERS OUTPUT TOPIC... */
public final class FlinkOrdered {
  private static final String SINK = """
      CREATE TABLE results (%s) WITH (
        'connector' = 'kafka', 'properties.bootstrap.servers' = '%s', 'topic' = '%s', 'format' = 'json',
        'properties.compression.type' = 'lz4', 'properties.linger.ms' = '100', 'properties.batch.size' = '262144'
      )""";
  private static final String JOIN = """
      INSERT INTO results SELECT a.`user`, b.`user` FROM a, b
      WHERE a.country = b.country AND b.`time` BETWEEN a.`time` - INTERVAL '5' SECOND AND a.`time` + INTERVAL '5' SECOND""";
  /** Rows must be contiguous, so X and Y take those between the steps. Rows that fit no step are left out first. */
  private static final String PATTERN = """
      INSERT INTO results SELECT first_user, second_user, third_user
      FROM (SELECT * FROM clicks WHERE status IN (404, 304) OR `method` = 'POST')
      MATCH_RECOGNIZE (
        PARTITION BY country ORDER BY `time`
        MEASURES A.`user` AS first_user, B.`user` AS second_user, C.`user` AS third_user
        AFTER MATCH SKIP TO NEXT ROW
        PATTERN (A X* B Y* C) WITHIN INTERVAL '1' MINUTE
        DEFINE A AS A.status = 404, X AS X.`method` <> 'POST', B AS B.`method` = 'POST',
          Y AS Y.status <> 304, C AS C.status = 304
      )""";

  public static void main(String[] args) throws Exception {
    String brokers = args[1];
    String output = args[2];
    var tables = StreamTableEnvironment.create(FlinkCluster.start(output));
    tables.getConfig().setLocalTimeZone(ZoneOffset.UTC);
    String columns = "country STRING, `user` STRING";
    if (args[0].equals("join")) {
      tables.executeSql(FlinkSql.source("a", columns, brokers, args[3], output));
      tables.executeSql(FlinkSql.source("b", columns, brokers, args[4], output));
      tables.executeSql(SINK.formatted("a STRING, b STRING", brokers, output));
      tables.executeSql(JOIN).await();
    } else {
      tables.executeSql(FlinkSql.source("clicks", columns + ", status INT, `method` STRING", brokers, args[3], output));
      tables.executeSql(SINK.formatted("a STRING, b STRING, c STRING", brokers, output));
      tables.executeSql(PATTERN).await();
    }
  }
}
