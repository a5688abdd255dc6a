#!/usr/bin/env bash
# Installs whichever Debian 12 packages a job needs and the machine lacks.
# usage: setup.sh build|demo|test|lint|bench|cross|deb|image|soak...
set -euo pipefail

build=(clang-19 libstdc++-12-dev bpftool libbpf-dev libelf-dev libdw-dev zlib1g-dev libcli11-dev libfmt-dev
    libaio-dev liburing-dev libncurses-dev libevent-dev libsimdjson-dev libzstd-dev libabsl-dev libboost-dev
    libiberty-dev nlohmann-json3-dev libprotozero-dev libdebuginfod-dev)
test_headers=(libgtest-dev libgmock-dev)
guest=(qemu-system-x86 busybox-static kmod cpio xz-utils zstd e2fsprogs xfsprogs dmsetup)
servers=(redis-server prometheus nginx postgresql-15 memcached python3)
policy=/usr/sbin/policy-rc.d

fail() {
    echo "setup: $1" >&2
    exit "${2:-1}"
}

packages_of() {
    case $1 in
    build) echo "${build[@]}" ;;
    demo) echo "${build[@]}" redis-server redis-tools ;;
    test) echo "${build[@]}" "${test_headers[@]}" "${guest[@]}" libclang-rt-19-dev strace gcc \
        util-linux procps tmux chromium jq fio prometheus curl systemd zsh groff-base \
        redis-server redis-tools golang-go libuv1-dev nginx sqlite3 git \
        python3 default-jdk-headless nodejs binutils ;;
    lint) echo "${build[@]}" "${test_headers[@]}" clang-format-19 clang-22 clang-tidy-22 shellcheck \
        libuv1-dev python3-venv ;;
    bench) echo "${build[@]}" "${test_headers[@]}" libbpf-tools bpftrace linux-perf strace fio \
        "${servers[@]}" redis-tools wrk tmux time default-jdk-headless gcc git golang-go jq nodejs rustc ;;
    cross) echo "${build[@]}" lld-19 qemu-system-arm cpio jq ;;
    deb) echo dpkg-dev ;;
    image) echo jq ncurses-base ;;
    soak) echo debootstrap git stress-ng jq "${servers[@]}" default-jdk-headless wrk \
        rustc gunicorn python3-flask openssl ;;
    *) fail "no group '$1': choose build, demo, test, lint, bench, cross, deb, image or soak" 2 ;;
    esac
}

is_debian_12() {
    grep -qsx ID=debian /etc/os-release && grep -qsx 'VERSION_ID="12"' /etc/os-release
}

is_installed() {
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null) =~ (^|$'\n')installed ]]
}

have_lists() {
    [ -n "$(apt-get indextargets --format "\$(FILENAME)" 'Identifier: Packages')" ]
}

as_root() {
    if [ "$EUID" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

apt_get() {
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300 "$@"
}

# Debian starts and enables a server on installing it. The tests start their own.
install_without_services() {
    if [ ! -e "$policy" ]; then
        trap 'as_root rm -f "$policy"' EXIT
        as_root install -m 755 /dev/stdin "$policy" <<'END'
#!/bin/sh
case "$*" in *redis-server* | *prometheus* | *nginx* | *postgresql* | *memcached*) exit 101 ;; esac
END
    fi
    apt_get install -y --no-install-recommends "$@"
    for server in redis-server prometheus nginx postgresql memcached; do
        [[ " $* " == *" $server"* ]] || continue
        as_root /usr/sbin/update-rc.d "$server" disable
        # A policy that was already there may have let it start.
        [ ! -d /run/systemd/system ] || as_root systemctl disable --now "$server"
    done
}

[ $# -gt 0 ] || fail "usage: $0 build|demo|test|lint|bench|cross|deb|image|soak..." 2
names=$(for group; do packages_of "$group"; done)
mapfile -t wanted < <(tr ' ' '\n' <<<"$names" | sort -u)

if ! is_debian_12; then
    echo "setup: this is not Debian 12, so nothing is installed. Its equivalents of these are" \
        "needed: ${wanted[*]}" >&2
    exit 0
fi

missing=()
for package in "${wanted[@]}"; do is_installed "$package" || missing+=("$package"); done

# The guest tests download their kernels through apt, so they need its lists.
if [ ${#missing[@]} -eq 0 ] && { [[ " $* " != *" test "* ]] || have_lists; }; then exit 0; fi

if [ "$EUID" -ne 0 ] && ! { command -v sudo >/dev/null && sudo true; }; then
    fail "run this as root first: apt-get update${missing[*]:+ && apt-get install ${missing[*]}}"
fi

# Lists that exist may still name versions that have been withdrawn.
apt_get update || echo "setup: apt-get update failed; trying the lists as they are" >&2
[ ${#missing[@]} -gt 0 ] || exit 0
echo "setup: installing ${missing[*]}" >&2
install_without_services "${missing[@]}"
