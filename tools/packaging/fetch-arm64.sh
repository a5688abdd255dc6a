#!/usr/bin/env bash
# Unpacks Debian 12's arm64 libraries, kernel and busybox into a folder. Nothing is installed.
# usage: fetch-arm64.sh FOLDER
set -euo pipefail
folder=$1
# The list of packages below may have changed since.
[ ! "$folder" -nt "$0" ] || exit 0
rm -rf "$folder" "$folder.part"
mkdir -p "$folder.part"/apt/{lists,cache/archives}/partial
cd "$folder.part"
touch apt/status
options=(-o APT::Architecture=arm64 -o APT::Architectures::=arm64 -o "Dir::State::Lists=$PWD/apt/lists"
    -o "Dir::State::status=$PWD/apt/status" -o "Dir::Cache=$PWD/apt/cache" -o "APT::Sandbox::User=$(id -un)")
apt-get -qq "${options[@]}" update
kernel=$(apt-cache "${options[@]}" depends linux-image-arm64 | awk '$1 == "Depends:" && !found++ { print $2 }')
apt-get -qq "${options[@]}" download "$kernel" busybox-static libc6 libc6-dev linux-libc-dev libgcc-12-dev \
    libstdc++-12-dev libbpf-dev libelf-dev libdw-dev zlib1g-dev libiberty-dev libaio-dev liburing-dev libncurses-dev \
    libevent-dev libcli11-dev libfmt-dev libsimdjson-dev libzstd-dev libabsl-dev libboost1.74-dev \
    nlohmann-json3-dev libprotozero-dev libdebuginfod-dev
for package in *.deb; do
    dpkg --fsys-tarfile "$package" | tar -x --keep-directory-symlink --exclude=modules
done
rm -r apt ./*.deb
mv "$folder.part" "$folder"
