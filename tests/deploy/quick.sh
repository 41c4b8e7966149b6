#!/usr/bin/env bash
# Checks the chart, rules, dashboards and their docs, with no container or broker. $WEIRSTAT is the binary to use.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../../scripts/lib/common.sh"
source "$(dirname "$0")/../../scripts/lib/tools.sh"
here=$root/tests/deploy

need_weirstat
need_helm
need_promtool
need_python

promtool check rules --lint-fatal "$root"/helm/rules/*.yaml
promtool check config --syntax-only "$root/compose/prometheus.yml"
promtool test rules "$here/rules.test.yaml"
pytest -q -p no:cacheprovider -W "ignore:Prefer using dashboardv2" --rootdir "$here" "$here/checks"
