# shellcheck shell=bash disable=SC2154 # common.sh sets the paths.
# Installs the tools that are missing: into .cache/tools where that is possible, else from apt.

has() { command -v "$1" >/dev/null; }

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

# One unreachable source fails the update, but the others are still fetched.
update_apt() { as_root apt-get update -qq >/dev/null 2>&1 || true; }

need_debian() {
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *' installed' ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  step "installing ${missing[*]}"
  update_apt
  quietly as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${missing[@]}"
}

# need_conda PACKAGE PROGRAM...
need_conda() {
  local package=$1 program
  for program in "${@:2}"; do
    [[ -x $cache/bin/$program ]] && continue
    has micromamba || fail "install micromamba, or put $program in $cache/bin"
    step "installing $program"
    [[ -x $cache/$package/bin/$program ]] || quietly micromamba create -y -p "$cache/$package" -c conda-forge "$package"
    ln -sf "../$package/bin/$program" "$cache/bin/"
  done
}

need_helm() {
  if has helm; then
    return
  elif has micromamba; then
    need_conda kubernetes-helm helm
  else
    step "building helm, which takes a few minutes"
    has go || need_debian golang-go ca-certificates
    # Debian 12's Go is too old for Helm, but can fetch a newer one, which is published as a module.
    local toolchain
    toolchain=golang.org/toolchain@v0.0.1-go1.27.5.$(go env GOOS)-$(go env GOARCH)
    local go=(env -u GOROOT GOMODCACHE="$cache/go" GOFLAGS=-modcacherw GOBIN="$cache/bin" CGO_ENABLED=0)
    quietly "${go[@]}" go mod download "$toolchain"
    chmod -R +x "$cache/go/$toolchain"/{bin,pkg/tool}
    quietly "${go[@]}" "$cache/go/$toolchain/bin/go" install helm.sh/helm/v4/cmd/helm@v4.3.3
  fi
}

# Elsewhere, the README says what to install.
need_compiler() {
  has cargo || fail "install Rust with rustup: https://rustup.rs"
  if has apt-get; then need_debian build-essential pkg-config libssl-dev libcurl4-openssl-dev; fi
}

# Unpacked and not installed, as installing Prometheus would start it.
need_promtool() {
  has promtool && return
  step "installing promtool"
  update_apt
  (cd "$scratch" && { apt-get download -qq promtool 2>/dev/null || quietly apt-get download prometheus; })
  dpkg-deb --extract "$scratch"/prom*.deb "$scratch/promtool"
  mv "$scratch/promtool/usr/bin/promtool" "$cache/bin/"
}

# need_venv NAME REQUIREMENTS [PYTHON]: puts a Python with those packages first on the path.
need_venv() {
  local venv=$cache/$1 python=${3:-python3} wanted
  if ! cmp -s "$2" "$venv/requirements.txt"; then
    step "installing Python packages"
    wanted=$(<"$root/.python-version")
    [[ $# == 3 ]] || python3 -c "import sys; sys.exit(sys.version_info < (${wanted/./, }))" || fail "install Python $wanted"
    "$python" -c 'import ensurepip' 2>/dev/null || need_debian python3-venv ca-certificates
    "$python" -m venv --clear "$venv"
    quietly "$venv/bin/pip" install -r "$2"
    cp "$2" "$venv/requirements.txt"
  fi
  PATH=$venv/bin:$PATH
}

need_python() { need_venv venv "$root/scripts/requirements.txt"; }

# Exports $WEIRSTAT, which is the debug build unless it is set.
need_weirstat() {
  WEIRSTAT=$(realpath -m "${WEIRSTAT:-$root/target/debug/weirstat}")
  [[ -x $WEIRSTAT ]] || fail "there is no $WEIRSTAT; run cargo build, or set WEIRSTAT"
  export WEIRSTAT
}
