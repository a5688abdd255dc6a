#!/usr/bin/env bash
# Unpacks packages, with those that they need and this machine lacks, into a cache for run.sh's
# --layer, and prints the folder. Nothing is installed, so no daemon starts here.
# usage: fetch-layer.sh NAME PACKAGE...
set -euo pipefail
folder=${SYSTOLL_GUEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/systoll}/layer-${1:?usage: $0 NAME PACKAGE...}
shift
if [ ! -d "$folder" ]; then
    mapfile -t packages < <(apt-get -s --no-install-recommends install "$@" | awk '$1 == "Inst" { print $2 }')
    rm -rf "$folder.part" && mkdir -p "$folder.part"/{etc,usr/{bin,sbin,lib}} && cd "$folder.part"
    ln -s usr/{bin,sbin,lib} .
    apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$@" "${packages[@]}" >&2
    for package in *.deb; do dpkg --fsys-tarfile "$package" | tar -x --keep-directory-symlink; done
    rm ./*.deb
    mv "$folder.part" "$folder"
fi
echo "$folder"
