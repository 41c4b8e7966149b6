#!/usr/bin/env bash
# Builds the image, brings up docker-compose.yml on stand-ins for the other images, and uses it as docs/deploy.md says.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../../scripts/lib/common.sh"
source "$(dirname "$0")/../../scripts/lib/tools.sh"
here=$root/tests/deploy
source "$here/lib/containers.sh"

need_python
need_conda docker-compose docker-compose
start_podman
build_image

# A copy, as the test edits the job file.
project=$scratch/project
mkdir "$project"
cp -r "$root"/{docker-compose.yml,compose,examples,helm} "$project"

make_network
in_background podman "${inside[@]}" podman system service --time 0 "unix://$scratch/podman.sock"
compose() { DOCKER_HOST=unix://$scratch/podman.sock docker-compose --project-directory "$project" "$@"; }
image_of() { compose config --format json | jq -r ".services.$1.image"; }

step "making stand-in images"
stand_in kafka "$(image_of kafka)" --volume "$("$root/scripts/kafka.sh" install):/jars:ro"
for service in prometheus alertmanager grafana; do stand_in "$service" "$(image_of "$service")"; done

# Podman leaves health checks to systemd, which may not be there.
check_health() {
  trap exit TERM
  while sleep 2; do
    podman ps --quiet --filter health=starting --filter health=unhealthy | xargs -rn1 podman healthcheck run || true
  done
}
in_background health check_health

get() { "${inside[@]}" curl --silent --show-error --fail --noproxy '*' --get "$@"; }
# holds QUERY: true if Prometheus has a series for it.
holds() { get 127.0.0.1:9090/api/v1/query --data-urlencode "query=$1" | jq -e '.data.result != []'; }
paged() { get 127.0.0.1:9093/api/v2/alerts | jq -e "any(.labels | $1)"; }
kafka() { compose exec -T kafka "/opt/kafka/bin/kafka-$1.sh" --bootstrap-server kafka:19092 "${@:2}"; }
# published TOPIC FILTER: true if the jq filter holds for the topic's committed records.
published() {
  kafka console-consumer --topic "$1" --from-beginning --isolation-level read_committed --timeout-ms 4000 |
    jq -se "map(values) | $2"
}
up() { quietly compose up --detach --pull never --no-build "$@"; }
# With --no-deps, as Compose takes Podman's containers for outdated and would make Kafka's anew.
# Podman does not tell Compose the exit status either.
run_in() {
  local name=run-$BASHPID-$RANDOM status
  compose run --name "$name" --no-deps -T "$@"
  status=$(podman wait "$name")
  "${inside[@]}" podman rm "$name" >/dev/null
  return "$status"
}
in_my_jobs() { run_in my-jobs "$@"; }
# The demo's jobs, the furnace and `ports`.
job_count=$(($(count_demo_jobs) + 2))
all_ready() { holds "count(max by (job_name) (weirstat_ready or weirstat_query_ready) == 1) == $job_count"; }

step "docker compose up"
began=$SECONDS
eventually 20 compose ls
up
eventually 120 paged '.alert == "many-errors"'
((SECONDS - began <= 120)) || fail "the example alert took $((SECONDS - began)) s"
step "the example alert reached Alertmanager after $((SECONDS - began)) s"
eventually 30 all_ready
says provisioned compose logs grafana
quietly podman healthcheck run "$(compose ps --quiet visitors)"
says '65532:65532 true' podman inspect --format '{{.Config.User}} {{.HostConfig.ReadonlyRootfs}}' \
  "$(compose ps --quiet visitors)"

step "the page, and its token"
token=$(run_in token cat /token/value)
((${#token} == 32)) || fail "the token should have 32 characters"
says weirstat get 127.0.0.1:9464/
refuses 401 get 127.0.0.1:9464/api/jobs
has_history() {
  get 127.0.0.1:9464/api/jobs/visitors/results --header "Authorization: Bearer $token" | jq -e '.[0].result.estimate > 0'
}
eventually 60 has_history

step "records from the host, and the furnace's alert"
quietly "${inside[@]}" podman run --rm --network host "$image" generate --brokers 127.0.0.1:9092 --topic mine --count 1
says mine kafka topics --list
{ cat "$root/examples/furnace/readings.jsonl" && echo 'not JSON'; } | quietly kafka console-producer --topic furnace
eventually 60 paged '.alert == "overheat" and .furnace == "north" and .severity == "critical"'
if paged '.furnace == "south"' >/dev/null; then fail "the cool furnace paged"; fi

step "every dashboard query, with two replicas of a grouped job"
up --no-deps --scale visitors=2 visitors
eventually 60 holds 'count(weirstat_lag_records{job_name="visitors"} and weirstat_ready == 1) == 2'
eventually 60 holds 'count(weirstat_result{job_name="visitors", name="distinct", bound="estimate"}) == 3
  and count(weirstat_result_groups{job_name="visitors"} > 0) == 2'
quietly kafka console-producer --topic furnace <<<'not JSON'
query_dashboards() { "${inside[@]}" python -m checks.query_dashboards http://127.0.0.1:9090; }
eventually 45 query_dashboards
query_dashboards

step "adding a job"
cat >>"$project/compose/jobs.yaml" <<'JOB'
  readings:
    service: window
    input: { topic: furnace, time: time }
    aggregates: { coolest: min(celsuis }
JOB
refuses 'aggregates.coolest' in_my_jobs check /compose/jobs.yaml
eventually 30 holds 'weirstat_job_file_valid == 0'
sed -i 's/celsuis/celsius)/' "$project/compose/jobs.yaml"
says 'is valid' in_my_jobs check /compose/jobs.yaml
eventually 60 holds 'weirstat_result_events{job_name="readings"} == 16
  and on (instance) weirstat_ready{job_name="ports"} == 1
  and on (instance) weirstat_job_file_valid == 1'

step "changing a job's window"
sed -i 's/size: 10s/size: 30s/' "$project/compose/jobs.yaml"
reset=(in_my_jobs reset /compose/jobs.yaml --job ports --yes)
refuses 'is running' "${reset[@]}"
quietly compose stop my-jobs
refuses 'made with other settings' in_my_jobs run /compose/jobs.yaml --job ports
says 'publish every result again' "${reset[@]}"
quietly compose start my-jobs
eventually 60 published weirstat.ports 'any(.window | (.end | fromdate) - (.start | fromdate) == 30)'

step "docker compose down and up"
before=$(date +%s)
quietly compose down
up
eventually 120 holds "count(max by (job_name) (timestamp(weirstat_ready == 1 or weirstat_query_ready == 1)) > $before + 10) == $job_count + 1"
eventually 60 has_history
eventually 10 holds "weirstat_alert_firing{alert=\"overheat\"} @ $before"
# The job must go on from its state: one more record read, and all of them counted.
head -n 1 "$root/examples/furnace/readings.jsonl" | quietly kafka console-producer --topic furnace
eventually 60 holds 'weirstat_result_events{job_name="readings"} == 17
  and ignoring (outcome) weirstat_records_total{outcome="used"} == 1'

quietly compose down --volumes
step "passed; the image takes $(podman images --format '{{.Size}}' "$image")"
