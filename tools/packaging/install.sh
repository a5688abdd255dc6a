#!/usr/bin/env bash
# usage: install.sh PROGRAM DESTDIR PREFIX
set -euo pipefail
program=$1 prefix=$3 root=$2$3
here=$(dirname "$0")
project=$here/../..

# put PATH: from standard input.
put() {
    install -D -m 644 /dev/stdin "$root/$1"
}

install -D -m 755 "$program" "$root/bin/systoll"
"$program" manual man | gzip -9n | put share/man/man1/systoll.1.gz
"$program" manual bash | put share/bash-completion/completions/systoll
zsh_folder=site-functions
[ "$prefix" != /usr ] || zsh_folder=vendor-completions
"$program" manual zsh | put "share/zsh/$zsh_folder/_systoll"
sed "s|@PREFIX@|$prefix|" "$here/systoll.service" | put lib/systemd/system/systoll.service
install -D -m 644 -t "$root/share/doc/systoll" "$project/README.md"
install -D -m 644 -t "$root/share/doc/systoll/docs" "$project"/docs/*
install -D -m 644 -t "$root/share/systoll" "$here"/{alerts.yml,daemonset.yml,dashboard.json,podmonitor.yml}
