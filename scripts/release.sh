#!/usr/bin/env bash
# Builds a release archive for this machine's platform, with its checksum beside it, and prints its path.
#
#   release.sh [FOLDER]        by default target/dist
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
target=${CARGO_TARGET_DIR:-$root/target}
folder=${1:-$target/dist}

cargo build --release --locked --manifest-path "$root/Cargo.toml" --config "$root/.cargo/config.toml" \
  --package weirstat --target-dir "$target"
binary=$target/release/weirstat
name=weirstat-$("$binary" --version | cut -d' ' -f2)-$(rustc --print host-tuple)

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$stage/$name/completions" "$folder"
install -s "$binary" "$stage/$name/"
cp -R "$root"/{LICENSE,docs,examples} "$stage/$name/"
find "$root" -maxdepth 1 -name '*.md' -exec cp {} "$stage/$name/" \;
"$binary" completions bash >"$stage/$name/completions/weirstat.bash"
"$binary" completions fish >"$stage/$name/completions/weirstat.fish"
"$binary" completions zsh >"$stage/$name/completions/_weirstat"

tar -C "$stage" -czf "$folder/$name.tar.gz" "$name"
(cd "$folder" && sha256sum "$name.tar.gz" >"$name.tar.gz.sha256")
echo "$folder/$name.tar.gz"
