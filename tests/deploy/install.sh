#!/usr/bin/env bash
# Installs the committed code by `cargo install` and from a release archive, and runs a job with each, elsewhere.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../../scripts/lib/common.sh"
source "$(dirname "$0")/../../scripts/lib/tools.sh"

need_debian build-essential pkg-config libssl-dev libcurl4-openssl-dev
# Both builds are of one commit, so the second can reuse what the first compiled.
export CARGO_TARGET_DIR=$cache/target
REVISION=$(git -C "$root" rev-parse "${REVISION:-HEAD}")
cd "$scratch"

runs_a_job() {
  says '"alerts":["overheat"]' env -i "$1" run examples/furnace/jobs.yaml --input examples/furnace/readings.jsonl
}

step "making the release archive"
unpack_commit source
# Cargo judges by modification times, and the last build may have been of another commit.
find source -type f -exec touch {} +
archive=$(nice source/scripts/release.sh "$scratch/dist" 2>build.log) || fail "$(cat build.log)"
rm -r source
(cd dist && sha256sum --check --quiet "$archive.sha256")
tar -xzf "$archive"
cd "$(basename "$archive" .tar.gz)"
runs_a_job ./weirstat
says 'is valid' ./weirstat check examples/demo/jobs.yaml
says reset bash <<'TAB'
source completions/weirstat.bash
COMP_WORDS=(weirstat res) COMP_CWORD=1
_weirstat weirstat res weirstat
echo "${COMPREPLY[@]}"
TAB

step "installing with cargo"
quietly nice cargo install --locked --git "file://$root" --rev "$REVISION" --root "$scratch/installed" weirstat
runs_a_job "$scratch/installed/bin/weirstat"

step "passed; the archive takes $(du -m "$archive" | cut -f1) MiB"
