#!/usr/bin/env bash
# Diagnoses a redis server that syncs every write, cures it, and shows the difference.
# usage: tools/demo.sh SYSTOLL      Needs root, redis-server and redis-tools.
set -euo pipefail
systoll=$(realpath "${1:?usage: $0 SYSTOLL}")
# Unlike /tmp, this is on a disk.
folder=$(mktemp -d /var/tmp/demo.XXX)
cd "$folder"

finish() {
    for job in $(jobs -p); do kill "$job" 2>/dev/null || true; done
    wait
    rm -rf "$folder"
}
trap finish EXIT

say() {
    printf '\n==== %s\n' "$1"
}

show() {
    printf '\n$ systoll %s\n' "$*"
    "$systoll" "$@"
}

# Fails if the port is taken. The log, and not a connection, says that it is this server's.
start_server() {
    : >server.log
    redis-server --bind 127.0.0.1 --port "$port" --save '' --appendonly yes --appendfsync always >server.log &
    server=$!
    until grep -q 'Ready to accept' server.log; do
        kill -0 "$server" 2>/dev/null || return 1
        sleep 0.1
    done
}

for port in {16379..16399} ''; do
    [ -n "$port" ] || { cat server.log >&2 && exit 1; }
    ! start_server || break
done
redis-benchmark -h 127.0.0.1 -p "$port" -t set -c 4 -n 2000000000 -q >/dev/null 2>&1 &
sleep 1

say 'A redis server is slow to answer. Why?'
show stat -p "$server" -d 3 --record before.gz

say 'The cure: sync once a second, and not for every write.'
printf '\n$ redis-cli config set appendfsync everysec\n'
redis-cli -h 127.0.0.1 -p "$port" config set appendfsync everysec
sleep 1
show stat -p "$server" -d 3 --record after.gz

say 'What the cure changed.'
show compare before.gz after.gz

say "Now try it on this host: sudo $1"
