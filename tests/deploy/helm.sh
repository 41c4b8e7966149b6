#!/usr/bin/env bash
# Installs and upgrades the chart on a real API server, with its pods running against Kafka, as docs/deploy.md says.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../../scripts/lib/common.sh"
source "$(dirname "$0")/../../scripts/lib/tools.sh"
here=$root/tests/deploy
source "$here/lib/containers.sh"
source "$here/lib/cluster.sh"

need_helm
need_python
start_podman
build_image
jars=$("$root/scripts/kafka.sh" install)
make_network

step "starting Kubernetes and Kafka"
start_cluster
# An address that pods can reach, which exists only inside the test's network.
host=192.0.2.1
brokers=$host:9092
"${inside[@]}" ip address add "$host" dev lo
in_background kafka "${inside[@]}" "$root/scripts/kafka.sh" "$scratch/kafka" 9092 \
  "listeners=PLAINTEXT://$brokers,CONTROLLER://127.0.0.1:9093"
quietly "${inside[@]}" podman run --detach --network cluster "$image" generate --brokers "$brokers" --rate 100

helm() { "${inside[@]}" helm "$@"; }
deploy() { helm upgrade --install weirstat "$root/helm" --set "kafka.brokers=$brokers" --wait --timeout 150s "$@"; }
pods() { kubectl get pods --selector "$1" --output 'jsonpath={.items[*].metadata.name}'; }
is_ready() { says True kubectl get pod "$1" --output 'jsonpath={.status.conditions[0].status}'; }
log_of() { for pod in $(pods "$1"); do podman logs "$pod-weirstat"; done; }
# published TOPIC FILTER: true if the jq filter holds for the topic's committed records.
published() {
  "${inside[@]}" java -XX:TieredStopAtLevel=1 -cp "$jars/*" org.apache.kafka.tools.consumer.ConsoleConsumer \
    --bootstrap-server "$brokers" --topic "$1" --from-beginning --isolation-level read_committed --timeout-ms 3000 \
    2>/dev/null | jq -se "$2"
}

step "installing the example jobs"
quietly deploy
says "$(count_demo_jobs)" jq '.items | map(.status.readyReplicas) | add' <(kubectl get deployments --output json)
eventually 60 published weirstat.visitors 'any(.result.estimate > 0)'

step "the page's token, which an upgrade keeps"
read_token() { kubectl get secret weirstat-token --output 'go-template={{.data.token | base64decode}}'; }
token=$(read_token)
page=$(podman inspect --format '{{.NetworkSettings.Networks.cluster.IPAddress}}' "$(pods weirstat/job=answers)-weirstat")
list_jobs() { "${inside[@]}" curl --silent --show-error --fail --noproxy '*' "$page:9464/api/jobs" "$@"; }
refuses 401 list_jobs
says visitors list_jobs --header "Authorization: Bearer $token"
quietly deploy
[[ $(read_token) == "$token" ]] || fail "the upgrade changed the token"

step "every example's objects, for the server to validate"
accept_kind monitoring.coreos.com v1 PodMonitor
accept_kind monitoring.coreos.com v1 PrometheusRule
accept_kind keda.sh v1alpha1 ScaledObject
for example in "$root"/helm/examples/*.yaml; do
  helm template example "$root/helm" --values "$example" >"$scratch/example.yaml" 2>/dev/null
  eventually 10 kubectl create --dry-run=server --warnings-as-errors --filename "$scratch/example.yaml"
done

step "upgrading to jobs of one's own, with a Secret and two replicas"
values=$scratch/values.yaml
cat "$root/compose/jobs.yaml" - >"$values" <<'VALUES'
  total:
    service: window
    input: { topic: fixed }
    aggregates: { bytes: sum(bytes) }
deployments:
  ports: { replicas: 2 }
secretProperties:
  client.id: { secret: login, key: id }
VALUES
quietly kubectl create secret generic login --from-literal id=from-a-secret
produce() {
  quietly "${inside[@]}" podman run --rm --network cluster "$image" generate --brokers "$brokers" --topic fixed --count "$1"
}
produce 1000
quietly deploy --values "$values"
says from-a-secret "${inside[@]}" java -cp "$jars/*" org.apache.kafka.tools.consumer.group.ConsumerGroupCommand \
  --bootstrap-server "$brokers" --describe --group weirstat.ports --members
eventually 60 published weirstat.total 'last.events == 1000'
ports=$(pods weirstat/job=ports)
total=$(pods weirstat/job=total)
ports_untouched() {
  for pod in $ports; do is_ready "$pod" || return; done
}

step "a change restarts its job alone, which keeps its state"
sed -i 's/{ topic: fixed }/&\n    memory: 128MiB/' "$values"
quietly deploy --values "$values"
eventually 30 eval "! kubectl get pod $total"
ports_untouched
says $((192 << 20)) podman inspect --format '{{.HostConfig.Memory}}' "$(pods weirstat/job=total)-weirstat"
produce 500
eventually 60 published weirstat.total '(map(.revision) | . == unique) and last.events == 1500'

step "a bad job fails the upgrade before anything changes"
refuses 'pre-upgrade hooks failed' deploy --values "$values" --set jobs.ports.window.sise=1m
says sise log_of job-name=weirstat-check
[[ $(pods weirstat/job=ports) == "$ports" ]] || fail "the bad job got a pod"
ports_untouched

step "a new window with no reset never replaces the old pods"
sed -i 's/size: 10s/size: 30s/' "$values"
refuses 'deadline exceeded' deploy --values "$values" --timeout 30s
eventually 30 says 'made with other settings' log_of weirstat/job=ports
ports_untouched

step "a new window with a reset"
quietly deploy --values "$values" --set 'reset={ports}'
[[ -z $(pods weirstat/job=ports) ]] || fail "the job should stay stopped"
says 'publish every result again' log_of job-name=weirstat-ports-reset
quietly deploy --values "$values"
says 2 kubectl get deployment weirstat-ports --output 'jsonpath={.status.readyReplicas}'
eventually 60 published weirstat.ports 'any(.window | (.end | fromdate) - (.start | fromdate) == 30)'

step "uninstalling"
quietly helm uninstall weirstat --wait
says 'No resources found' kubectl get deployments,poddisruptionbudgets
step passed
