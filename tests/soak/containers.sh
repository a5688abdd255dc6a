#!/usr/bin/env bash
# In a guest with systemd: real containers of Podman, Docker and containerd, under both cgroup
# drivers, are named and chosen; and the image traces from inside one.
# usage: containers.sh BUILD
set -euo pipefail
# shellcheck source=tests/soak/checks.sh
. "$(dirname "$0")/checks.sh"
build=$(realpath "$1")
mkdir -p /var/lib /scratch/lib /scratch/root
mount --bind /scratch/lib /var/lib
cd /scratch
cp /bin/busybox "$build/tests/workload" root/
tar -C root -cf root.tar .
systemd-sysusers >/dev/null 2>&1
groupadd -f docker
systemctl start dbus containerd
unconfined=(--network none --security-opt apparmor=unconfined)

has_begun() {
    grep -q tracing "$1" || [ ! -d "/proc/$2" ]
}

# trace NAME COMMAND...: starts it, and waits until its probes are live.
trace() {
    "${@:2}" >"$1.json" 2>"$1.log" &
    eventually has_begun "$1.log" $!
    grep -q tracing "$1.log" || { cat "$1.log" && false; }
}

start_docker() {
    systemd-run --quiet --unit "docker-$1" dockerd --containerd /run/containerd/containerd.sock \
        --iptables=false --bridge=none --exec-opt "native.cgroupdriver=$1"
    eventually docker info >/dev/null 2>&1
}

# job N: a container's command, which makes N calls as soon as it starts, and stays.
job() {
    printf '%s\0' /busybox sh -c "/workload calls $1 </dev/null; exec /busybox sleep 9999"
}

# exercise NAME CALLS ENGINE...: it is started, restarted, and then made anew.
exercise() {
    local name=$1 command
    mapfile -d '' command < <(job "$2")
    shift 2
    "$@" run -d --name "$name" "${unconfined[@]}" localhost/jobs "${command[@]}" >/dev/null
    sleep 2
    "$@" restart -t 0 "$name" >/dev/null
    sleep 2
    "$@" rm -f "$name" >/dev/null
    "$@" run -d --name "$name" "${unconfined[@]}" localhost/jobs "${command[@]}" >/dev/null
    sleep 2
}

calls_by_container() {
    jq -cS '[.programs[] | select(.comm == "workload" and .container)] | group_by(.container)
        | map({(.[0].container): ([.[].syscalls[] | select(.name == "getppid").calls] | add)}) | add' "$@"
}

trace all "$build/systoll" record --history all --budget off
all=$!
trace chosen "$build/systoll" record --history chosen --budget off --container 'podman-*' \
    --container docker-systemd --container docker-cgroupfs --container by-ctr
chosen=$!

podman import -q root.tar localhost/jobs >/dev/null
printf '[engine]\nstop_timeout = 0\nevents_logger = "none"\n' >/etc/containers/containers.conf
exercise podman-systemd 1 podman --cgroup-manager systemd
exercise podman-cgroupfs 10 podman --cgroup-manager cgroupfs
mapfile -d '' command < <(job 100000)
podman run -d --name bystander "${unconfined[@]}" localhost/jobs "${command[@]}" >/dev/null
start_docker cgroupfs
docker import root.tar localhost/jobs >/dev/null
exercise docker-cgroupfs 100 docker
docker rm -f docker-cgroupfs >/dev/null
systemctl stop docker-cgroupfs
start_docker systemd
exercise docker-systemd 1000 docker
mapfile -d '' command < <(job 10000)
ctr run -d --null-io --rootfs "$PWD/root" by-ctr "${command[@]}"
sleep 3
kill -INT "$all" "$chosen"
wait

wanted='"by-ctr":10000,"docker-cgroupfs":300,"docker-systemd":3000,"podman-cgroupfs":30,"podman-systemd":3'
expect 'chosen by name, through restarts' "{$wanted}" "$("$build/systoll" report chosen --json | calls_by_container)"
expect 'named on the whole host' "{${wanted/,/,\"bystander\":100000,}}" "$("$build/systoll" report all --json | calls_by_container)"
expect 'chosen in a report' '{"docker-systemd":3000}' \
    "$("$build/systoll" report all --container docker-systemd --json | calls_by_container)"

# With the DaemonSet's privileges. A link like the kubelet's gives the name.
mkdir -p /var/log/containers
ln -s nowhere "/var/log/containers/shop-0_prod_app-$(docker inspect -f '{{.Id}}' docker-systemd).log"
image=localhost/systoll:$("$build/systoll" --version | cut -d' ' -f2)
for engine in docker podman; do
    "$engine" load -q -i "$build/systoll-image.tar" >/dev/null
    # Podman's filter refuses bpf(). Debian's Docker is too old to know the two capabilities.
    granted=(--cap-add BPF --cap-add PERFMON --security-opt seccomp=unconfined)
    [ "$engine" = podman ] || granted=(--cap-add SYS_ADMIN)
    trace "$engine" "$engine" run --name tracer "${unconfined[@]}" --pid host --read-only \
        --cap-drop ALL "${granted[@]}" --security-opt no-new-privileges \
        -v /sys/fs/cgroup:/sys/fs/cgroup:ro -v /var/log/containers:/var/log/containers:ro \
        "$image" stat --json --pod prod/shop-0
    docker exec docker-systemd /workload calls 777 >/dev/null
    "$engine" stop -t 60 tracer >/dev/null
    wait
    expect "the image traces from inside $engine" '{"app":777}' "$(calls_by_container "$engine.json")"
done
conclude
