package weirstat.bench;

import java.time.Duration;
import java.util.Locale;
import java.util.StringJoiner;

/** The arguments that every peer takes: JOB BROKERS TOPIC RECORDS NAME. */
record Run(Job job, String brokers, String topic, long records, String name) {
  static final Duration WINDOW = Duration.ofMinutes(1);
  static final Duration COMMIT_INTERVAL = Duration.ofSeconds(10);
  static final int TOP = 10;

  enum Job { DISTINCT, WINDOW, TOP }

  static Run of(String[] args) {
    var job = Job.valueOf(args[0].toUpperCase(Locale.ROOT));
    return new Run(job, args[1], args[2], Long.parseLong(args[3]), args[4]);
  }

  static long windowStart(long time) {
    return time - time % WINDOW.toMillis();
  }

  /** One line of an answer, as JSON. No key in the peers' workload needs escaping. */
  static String row(long windowStart, String key, long... values) {
    var row = new StringJoiner(",", "[", "]").add(Long.toString(windowStart)).add('"' + key + '"');
    for (long value : values) {
      row.add(Long.toString(value));
    }
    return row.toString();
  }
}
