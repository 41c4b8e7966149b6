# shellcheck shell=bash disable=SC2154 # common.sh sets the paths.
# Podman with a store and a network of its own, and images made without a registry.

image=weirstat:$(sed -n 's/^version = "\(.*\)"/\1/p' "$root/Cargo.toml")

start_podman() {
  ((EUID == 0)) || fail "run this as root: it makes containers and a network namespace"
  need_debian podman buildah runc netavark aardvark-dns catatonit iptables iproute2 debootstrap curl jq
  exec {lock}>"$cache/containers.lock"
  flock --nonblock "$lock" || fail "another test is using $cache/containers"
  export CONTAINERS_CONF=$scratch/containers.conf CONTAINERS_STORAGE_CONF=$scratch/storage.conf
  cat >"$CONTAINERS_CONF" <<CONF
[containers]
default_ulimits = []
log_driver = "k8s-file"
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
# By default a process lingers for five minutes after each exec.
exit_command_delay = 3
[network]
network_backend = "netavark"
network_config_dir = "$scratch/networks"
CONF
  cat >"$CONTAINERS_STORAGE_CONF" <<CONF
[storage]
driver = "overlay"
graphroot = "$cache/containers"
runroot = "/run/weirstat-containers"
CONF
  at_exit umount "$cache/containers/overlay"
}

# Ports and firewall rules then touch nothing else. "${inside[@]}" COMMAND runs a command there.
make_network() {
  local name=weirstat-test-$$
  ip netns add "$name"
  at_exit ip netns delete "$name"
  inside=(nsenter "--net=/run/netns/$name")
  "${inside[@]}" ip link set lo up
  at_exit podman volume rm --all --force
  at_exit "${inside[@]}" podman rm --all --force --time 0
  at_exit "${inside[@]}" podman pod rm --all --force --time 0
}

# The Docker format keeps HEALTHCHECK, and TMPDIR is where cache mounts live.
build() {
  quietly env TMPDIR="$cache" nice podman build --format docker --network host --pull=never --layers "$@"
}

need_debian_image() {
  podman image exists debian-stand-in && return
  step "making a Debian image"
  quietly debootstrap --variant=minbase --include=ca-certificates bookworm "$scratch/debian"
  # Builds may have to trust what this host trusts to reach the registries.
  cp /etc/ssl/certs/ca-certificates.crt "$scratch/debian/etc/ssl/certs/"
  tar -C "$scratch/debian" -c . | quietly podman import - debian-stand-in
}

# stand_in STAGE NAME [BUILD OPTION]...: makes a stage of stand-ins/Containerfile the image NAME.
stand_in() {
  need_debian_image
  build --target "$1" --tag "$2" "${@:3}" "$here/stand-ins"
}

build_image() {
  step "building $image from ${REVISION:-HEAD}"
  unpack_commit "$scratch/source"
  stand_in rust "$(awk '$1 == "FROM" { print $2; exit }' "$scratch/source/Dockerfile")" \
    --volume "$(rustc --print sysroot):/toolchain:ro"
  build --tag "$image" "$scratch/source"
}

count_demo_jobs() { grep -c '^    service: ' "$root/examples/demo/jobs.yaml"; }
