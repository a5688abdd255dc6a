#!/usr/bin/env bash
# Unpacks one of Debian 12's kernels into a cache, without installing it, and prints the folder.
# usage: fetch-kernel.sh 6.1|6.12|xen
set -euo pipefail

series=${1:?usage: $0 6.1|6.12}
cache=${SYSTOLL_GUEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/systoll}
folder=$cache/linux-$series

case $series in
6.1) meta=linux-image-amd64 ;;
6.12) meta=linux-image-6.12-amd64 ;;
xen) folder=$cache/xen ;;
*) echo "no kernel '$series': choose 6.1 or 6.12" >&2 && exit 2 ;;
esac

# Booting the ELF image saves the seconds that emulated decompression takes.
extract_elf() {
    local setup_sectors payload_offset
    setup_sectors=$(od -An -tu1 -j497 -N1 "$1")
    payload_offset=$(od -An -tu4 -j584 -N4 "$1")
    tail -c +$(((setup_sectors + 1) * 512 + payload_offset + 1)) "$1" >payload
    # Both tools complain about the bytes that follow the stream.
    xz -dc --single-stream payload >"$2" 2>/dev/null || zstd -qdc payload >"$2" 2>/dev/null || true
    rm payload
    [ "$(head -c4 "$2" | tail -c3)" = ELF ] || { echo "cannot unpack $1" >&2 && return 1; }
}

# Unpacks a package into a fresh folder, and enters it.
unpack() {
    echo "fetching $1" >&2
    rm -rf "$folder.part" && mkdir -p "$folder.part" && cd "$folder.part"
    apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$1" >&2
    dpkg -x ./*.deb . && rm ./*.deb
}

fetch_xen() {
    unpack xen-hypervisor-4.17-amd64
    gzip -dc boot/xen-*.gz >xen
    mv "$folder.part" "$folder"
}

fetch_linux() {
    local package release
    # Point releases are withdrawn, so the name is looked up each time.
    package=$(apt-cache depends "$meta" | awk '$1 == "Depends:" { print $2; exit }')
    [ -n "$package" ] || { echo "apt does not know $meta: run apt-get update" >&2 && return 1; }
    unpack "$package"
    [ -d lib ] || ln -s usr/lib lib
    release=$(basename lib/modules/*)
    PATH=$PATH:/usr/sbin:/sbin depmod -b . "$release"
    extract_elf "boot/vmlinuz-$release" vmlinux
    mv "$folder.part" "$folder"
}

mkdir -p "$cache"
exec 9>"$folder.lock"
flock 9
if [ ! -d "$folder" ]; then
    if [ "$series" = xen ]; then fetch_xen; else fetch_linux; fi
fi
echo "$folder"
