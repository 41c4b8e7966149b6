#!/usr/bin/env bash
# Runs Apache Kafka in the foreground, on loopback, from jars that Maven fetches once.
#
#   kafka.sh install                      fetch the jars and print their folder
#   kafka.sh DIR PORT [NAME=VALUE]...     run a broker with its data in DIR; it takes PORT and PORT + 1
#
# Each NAME=VALUE overrides a broker property. Classes in DIR/plugins are on its class path.
# The broker keeps this script's process id.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
jars=$(dirname "$here")/.cache/kafka-$(cksum <"$here/kafka.pom.xml" | cut -d' ' -f1)

if [ ! -d "$jars" ]; then
  mvn -B -q -f "$here/kafka.pom.xml" dependency:copy-dependencies -DoutputDirectory="$jars.part" >&2
  mv "$jars.part" "$jars"
fi
if [ "${1:-}" = install ]; then
  echo "$jars"
  exit
fi

usage="usage: kafka.sh DIR PORT [NAME=VALUE]..."
dir=${1:?$usage}
port=${2:?$usage}
shift 2
mkdir -p "$dir"
{
  cat <<PROPERTIES
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:$((port + 1))
listeners=PLAINTEXT://127.0.0.1:$port,CONTROLLER://127.0.0.1:$((port + 1))
controller.listener.names=CONTROLLER
log.dirs=$dir/data
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=3
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=3
group.initial.rebalance.delay.ms=0
# Retention goes by record timestamp, so records stamped in the past would be deleted within minutes.
log.retention.ms=-1
PROPERTIES
  printf '%s\n' "$@"
} >"$dir/server.properties"

java=(java -Xmx1g -XX:+UseSerialGC -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -cp "$jars/*:$dir/plugins")
if [ ! -d "$dir/data" ]; then
  "${java[@]}" kafka.tools.StorageTool format -t weirstatAAAAAAAAAAAAAQ -c "$dir/server.properties" >&2
fi
exec "${java[@]}" kafka.Kafka "$dir/server.properties"
