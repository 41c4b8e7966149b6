#!/usr/bin/env bash
# The scripts of the apache/kafka image, told apart by the name that this one is called by.
set -euo pipefail
java=(java -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Dorg.slf4j.simpleLogger.defaultLogLevel=warn
  -cp '/opt/kafka/libs/*')

case ${0##*/} in
kafka-topics.sh) exec "${java[@]}" org.apache.kafka.tools.TopicCommand "$@" ;;
kafka-console-producer.sh) exec "${java[@]}" org.apache.kafka.tools.ConsoleProducer "$@" ;;
kafka-console-consumer.sh) exec "${java[@]}" org.apache.kafka.tools.consumer.ConsoleConsumer "$@" ;;
esac

# The real image also has this class turn KAFKA_* variables into settings and format the storage.
"${java[@]}" kafka.docker.KafkaDockerWrapper setup --default-configs-dir /etc/kafka/docker \
  --mounted-configs-dir /mnt/shared/config --final-configs-dir /opt/kafka/config 2>&1 |
  tee /dev/stderr | grep -iE 'formatting|already formatted' >/dev/null || [[ -f $KAFKA_LOG_DIRS/meta.properties ]]
exec "${java[@]}" kafka.Kafka /opt/kafka/config/server.properties
