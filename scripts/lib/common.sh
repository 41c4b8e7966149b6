# shellcheck shell=bash
# What the scripts and the deployment tests start with: paths, a scratch folder, clean-up and assertions.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=$root/.cache/tools
scratch=$(mktemp -d)
mkdir -p "$cache/bin"
export PATH=$cache/bin:$PATH PYTHONPATH=$root/tests/deploy PYTHONDONTWRITEBYTECODE=1

# at_exit COMMAND...: runs it when the test ends, however it ends, the latest first.
cleanups=()
at_exit() { cleanups=("$(printf '%q ' "$@")" "${cleanups[@]}"); }
clean_up() { for cleanup in "${cleanups[@]}"; do eval "$cleanup" >/dev/null 2>&1 || true; done; }
trap clean_up EXIT
at_exit rm -rf "$scratch"

step() { printf '[%3ds] %s\n' "$SECONDS" "$*"; }

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# quietly COMMAND...: shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || fail "$*"$'\n'"$output"
}

# eventually SECONDS COMMAND...: repeats it until it succeeds.
eventually() {
  local deadline=$((SECONDS + $1)) output
  shift
  until output=$("$@" 2>&1); do
    ((SECONDS < deadline)) || fail "still not true: $*"$'\n'"$output"
    sleep 1
  done
}

# says TEXT COMMAND...: true if it succeeds and its output has TEXT.
says() {
  local output
  output=$("${@:2}" 2>&1) && [[ $output == *"$1"* ]] && return
  echo "expected \"$1\" from: ${*:2}"$'\n'"$output" >&2
  return 1
}

# refuses TEXT COMMAND...: it must fail, and its output must have TEXT.
refuses() {
  local output
  if output=$("${@:2}" 2>&1); then fail "should have been refused: ${*:2}"$'\n'"$output"; fi
  [[ $output == *"$1"* ]] || fail "expected \"$1\" from: ${*:2}"$'\n'"$output"
}

# in_background NAME COMMAND...: runs it until the test ends, with its output in $scratch/NAME.log.
in_background() {
  "${@:2}" >"$scratch/$1.log" 2>&1 &
  at_exit stop $!
}

stop() { kill "$1" && wait "$1"; }

# Unpacks the committed tree, or that of $REVISION, into a new folder.
unpack_commit() {
  mkdir "$1"
  git -C "$root" archive "${REVISION:-HEAD}" | tar -x -C "$1"
}
