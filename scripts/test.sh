#!/usr/bin/env bash
# Installs what is missing, and runs the linters and the tests. The tests start their own Apache Kafka.
# With WEIRSTAT_DATA set to a folder of the data sets that the scripts in tests/real-data name, it runs those too.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/lib/common.sh"
source "$(dirname "$0")/lib/tools.sh"
cd "$root"

need_compiler
has git || need_debian git
has mvn || need_debian maven
has javac || need_debian default-jdk-headless
has shellcheck || need_debian shellcheck
has openssl || need_debian openssl
need_promtool
need_python
scripts/kafka.sh install >/dev/null

step "linting"
cargo fmt --all --check
cargo clippy --workspace --all-targets --test soak --test billion --locked -- -D warnings
git ls-files -z '*.sh' .ci/run bench/run bench/mining/run | xargs -0 shellcheck --external-sources
ruff check --no-cache .
ruff format --no-cache --check .
mypy --cache-dir "$cache/mypy"

step "testing"
# Most of the Kafka tests' time is waiting, so more run at once than there are cores.
cargo test --workspace --locked -- --test-threads 5
export WEIRSTAT=${CARGO_TARGET_DIR:-$root/target}/debug/weirstat
if [ -n "${WEIRSTAT_DATA:-}" ]; then
  python tests/real-data/check.py "$WEIRSTAT_DATA"
  python tests/real-data/weather_join.py "$WEIRSTAT_DATA"
fi
pytest -q -p no:cacheprovider tests/examples tests/formats
tests/export/run.sh
tests/deploy/quick.sh
tests/page/run.sh
step "all passed"
