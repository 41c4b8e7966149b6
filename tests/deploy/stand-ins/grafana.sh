#!/usr/bin/env bash
# Follows Grafana's provisioning files to the dashboards and to Prometheus, and then waits.
set -euo pipefail
provisioning=/etc/grafana/provisioning
folder=$(sed -n 's/^ *path: //p' "$provisioning"/dashboards/*.yaml)
address=$(sed -n 's|^ *url: http://||p' "$provisioning"/datasources/*.yaml)

cat "$folder"/*.json "$GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH" >/dev/null
until : <>"/dev/tcp/${address/://}"; do sleep 1; done
echo provisioned
trap exit TERM
sleep infinity &
wait
