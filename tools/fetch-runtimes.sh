#!/usr/bin/env bash
# Installs from conda-forge the versions of Python, Java and Node that Debian 12 lacks, and py-spy.
# usage: fetch-runtimes.sh FOLDER
set -euo pipefail

folder=$(realpath -m "${1:?usage: $0 FOLDER}")
if ! command -v micromamba >/dev/null; then
    echo "fetch-runtimes: micromamba is needed; see https://mamba.readthedocs.io" >&2
    exit 1
fi
for package in python={3.9,3.10,3.12,3.13,3.14} python-freethreading=3.14 openjdk=21 \
    nodejs={18,20,22,24,25} py-spy; do
    place=$folder/${package/=/-}
    [ -d "$place/bin" ] || micromamba create --quiet --yes --prefix "$place" --channel conda-forge "$package"
done
