#!/usr/bin/env bash
# Debian 12 has no static simdjson, so this takes its one source file from Debian's source package.
# usage: fetch-simdjson.sh FILE
set -euo pipefail
file=$(realpath -m "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p {lists,cache/archives}/partial "$(dirname "$file")"
apt-get indextargets --format "deb-src \$(REPO_URI) \$(RELEASE) main" 'Release: bookworm' \
    'Component: main' 'Identifier: Packages' | sort -u >sources.list
options=(-o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::Cache=$PWD/cache"
    -o "Dir::State::Lists=$PWD/lists" -o "APT::Sandbox::User=$(id -un)")
apt-get -qq "${options[@]}" update
apt-get -qq "${options[@]}" source --download-only simdjson
tar -xOf simdjson_*.orig.tar.* --wildcards '*/singleheader/simdjson.cpp' >"$file"
