import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses, for the topics of one job, what the strictest hosted cluster's docs say that it does. */
public class HostedPolicy implements CreateTopicPolicy {
    @Override
    public void validate(RequestMetadata request) {
        Map<String, String> settings = request.configs();
        boolean setsSegments = settings.keySet().stream().anyMatch(name -> name.startsWith("segment."));
        boolean isLarge = Long.parseLong(settings.getOrDefault("max.message.bytes", "0")) > 8 << 20;
        if (request.topic().startsWith("hosted.j") && (setsSegments || isLarge)) {
            throw new PolicyViolationException("not on this cluster");
        }
    }

    @Override
    public void configure(Map<String, ?> settings) {}

    @Override
    public void close() {}
}
