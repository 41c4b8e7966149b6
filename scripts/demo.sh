#!/usr/bin/env bash
# Installs what the build needs, builds weirstat, and starts its demo with these arguments.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/lib/common.sh"
source "$(dirname "$0")/lib/tools.sh"
cd "$root"

need_compiler
cargo build --release --locked
"${CARGO_TARGET_DIR:-target}/release/weirstat" demo "$@"
