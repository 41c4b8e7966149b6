package weirstat.bench;

import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** One Flink worker inside this JVM, set up for throughput. */
final class FlinkCluster {
  static StreamExecutionEnvironment start(String name) {
    String summaries = "[{" + Summary.class.getName() + ": {type: kryo, kryo-type: default,"
        + " class: org.apache.flink.api.java.typeutils.runtime.kryo.JavaSerializer}}]";
    return StreamExecutionEnvironment.getExecutionEnvironment(Configuration.fromMap(Map.of(
        "parallelism.default", "1",
        "pipeline.object-reuse", "true",
        "pipeline.serialization-config", summaries,
        "state.backend.type", "hashmap",
        "execution.checkpointing.interval", Run.COMMIT_INTERVAL.toSeconds() + "s",
        "execution.checkpointing.dir", "file://" + System.getProperty("java.io.tmpdir") + "/" + name,
        // With restarts, a failure looks like a hang.
        "restart-strategy.type", "none",
        "rest.bind-address", "127.0.0.1",
        "jobmanager.bind-host", "127.0.0.1",
        "taskmanager.bind-host", "127.0.0.1")));
  }
}
