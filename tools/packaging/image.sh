#!/usr/bin/env bash
# Makes an OCI image that holds one static program, as a tar file. No daemon takes part.
# usage: image.sh PROGRAM amd64|arm64 FILE
set -euo pipefail
program=$1 architecture=$2 file=$3
version=$(sed -n 's/.*kVersion = "\(.*\)".*/\1/p' "$(dirname "$0")/../../user/base/version.h")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
image=$work/image
mkdir -p "$image/blobs/sha256"

# The same program gives the same image.
pack() {
    tar --sort=name --owner=0 --group=0 --numeric-owner --mtime=@0 -c "$@"
}

# store KIND: keeps standard input as a blob, and prints its descriptor.
store() {
    local digest
    digest=$(tee "$work/$1" | sha256sum | cut -d' ' -f1)
    jq -nc --arg type "application/vnd.oci.image.$1" --arg digest "sha256:$digest" \
        --argjson size "$(stat -c %s "$work/$1")" '{mediaType: $type, $digest, $size}'
    mv "$work/$1" "$image/blobs/sha256/$digest"
}

install -D -m 755 "$program" "$work/root/usr/bin/systoll"
# `top` needs to know its terminal, and `gen` a place for its files.
install -D -m 644 -t "$work/root/lib/terminfo/x" /lib/terminfo/x/xterm{,-256color}
install -d -m 1777 "$work/root/tmp" "$work/root/var/tmp"
layer=$(pack -C "$work/root" . | store layer.v1.tar)
config=$(jq -nc --arg architecture "$architecture" --argjson layer "$layer" '{$architecture, os: "linux",
    config: {Entrypoint: ["/usr/bin/systoll"], Env: ["PATH=/usr/bin", "LANG=C.UTF-8"]},
    rootfs: {type: "layers", diff_ids: [$layer.digest]}}' | store config.v1+json)
manifest=$(jq -nc --argjson config "$config" --argjson layer "$layer" '{schemaVersion: 2,
    mediaType: "application/vnd.oci.image.manifest.v1+json", $config, layers: [$layer]}' |
    store manifest.v1+json)

echo '{"imageLayoutVersion":"1.0.0"}' >"$image/oci-layout"
jq -nc --argjson manifest "$manifest" --arg name "localhost/systoll:$version" '{schemaVersion: 2,
    manifests: [$manifest + {annotations: {"org.opencontainers.image.ref.name": $name,
    "io.containerd.image.name": $name}}]}' >"$image/index.json"
# Before version 25, `docker load` reads only this.
jq -nc --argjson config "$config" --argjson layer "$layer" --arg name "localhost/systoll:$version" '
    def path: "blobs/" + (.digest | sub(":"; "/"));
    [{Config: ($config | path), RepoTags: [$name], Layers: [$layer | path]}]' >"$image/manifest.json"
pack -C "$image" -f "$file" blobs index.json manifest.json oci-layout
echo "  IMAGE $file (localhost/systoll:$version)"
