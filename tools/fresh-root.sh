#!/usr/bin/env bash
# Checks that the committed tree works on a new Debian 12 that has only make and git.
# usage: fresh-root.sh [MAKE-TARGET]...    as root; the default is demo and test
#        fresh-root.sh PACKAGE.deb         installs that instead, and traces a command
set -euo pipefail

project=$(realpath "$(dirname "$0")/..")
PATH=$PATH:/usr/sbin:/sbin
[ $# -gt 0 ] || set -- demo test
[ "$EUID" -eq 0 ] || { echo "$0 must run as root" >&2 && exit 1; }

# Runs in private namespaces, so every mount and process goes away with it.
if [ -z "${FRESH_ROOT:-}" ]; then
    FRESH_ROOT=$(mktemp -d "${TMPDIR:-/var/tmp}/systoll-root.XXXXXX")
    export FRESH_ROOT
    trap 'rm -rf --one-file-system "$FRESH_ROOT"' EXIT
    unshare --mount --pid --fork --kill-child --mount-proc "$0" "$@"
    exit
fi
root=$FRESH_ROOT

# The host's own Debian 12 sources, as "URI SUITE" lines.
host_sources() {
    apt-get indextargets --format "\$(REPO_URI) \$(RELEASE)" 'Origin: Debian' 'Component: main' \
        'Identifier: Packages' | awk '$2 ~ /^bookworm(-updates|-security)?$/' | sort -u
}

bootstrap() {
    local sources mirror proxy=''
    sources=$(host_sources)
    # With no mirror, debootstrap uses its default.
    mirror=$(awk '$2 == "bookworm" && $1 ~ /^https?:/ { print $1; exit }' <<<"$sources")
    eval "$(apt-config shell proxy Acquire::http::Proxy)"
    http_proxy=${http_proxy:-$proxy} https_proxy=${https_proxy:-$proxy} \
        debootstrap --variant=minbase --include=make,git,ca-certificates bookworm "$root" \
        ${mirror:+"$mirror"}
    if [ -n "$mirror" ]; then
        awk '{ print "deb", $0, "main" }' <<<"$sources" >"$root/etc/apt/sources.list"
    fi
    apt-config dump --no-empty Acquire::http Acquire::https >"$root/etc/apt/apt.conf.d/90host"
    cp -L /etc/resolv.conf /etc/hosts "$root/etc/"
    # A mirror behind TLS may be signed by an authority that only the host knows.
    cp -L /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs/" || true
    # As in a container image, the package lists start empty.
    find "$root/var/lib/apt/lists" -type f -delete
}

chmod 755 "$root"
# Tests that make their own mount namespace need / to be a mount point.
mount --bind "$root" "$root"
bootstrap
git clone --quiet --no-hardlinks --bare "$project" "$root/origin"
mount -t proc proc "$root/proc"
mount --rbind /sys "$root/sys"
mount --rbind /dev "$root/dev"

environment=(HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8)
for name in http_proxy https_proxy no_proxy; do
    [ -z "${!name:-}" ] || environment+=("$name=${!name}")
done
inside() {
    env -i "${environment[@]}" "$@"
}
[[ $1 != *.deb ]] || cp "$1" "$root/systoll.deb"
# Not chroot: there the tests could make no user namespace, and /proc would give the host's paths.
cd "$root"
pivot_root . mnt
hash -r
umount --lazy /mnt
if [[ $1 == *.deb ]]; then
    inside sh -c 'apt-get -q update && apt-get -qy install /systoll.deb'
    inside systoll stat -e write -- dd if=/dev/zero of=/dev/null bs=1 count=1234 status=none 2>&1 |
        grep -E '^write +1234 '
else
    inside git clone --quiet file:///origin /systoll
    for target; do inside make -C /systoll "$target"; done
fi
echo "a fresh Debian 12 passed: $*"
