#!/usr/bin/env bash
# Pictures the live view as SVG. It runs in a pid namespace, so it shows only systoll's workloads.
# usage: tools/capture-top.sh [WIDTHxHEIGHT [KEY]...] >docs/top.svg      Needs root and tmux.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
systoll=${SYSTOLL:-$here/../build/systoll}
[ $$ -eq 1 ] || exec unshare --pid --fork --mount-proc --kill-child "$0" "$@"
size=${1:-100x17}
shift || true

folder=$(mktemp -d /var/tmp/demo.XXX)
trap 'kill -INT -1; wait; rm -rf "$folder"' EXIT
tmux=(tmux -u -f /dev/null -S "$folder/tmux")
gen() {
    "$systoll" gen "$@" --no-trace --runtime 60 >/dev/null &
}
gen null
gen io --directory "$folder" --rw randread --cache fadvise --rate_iops 2000
gen io --directory "$folder" --start warm --bs 512 --rate_iops 50000
gen meta --directory /dev/shm
gen mmap
gen switch
sleep 2
names=()
for name in null io meta mmap switch; do names+=(--comm "gen-$name"); done
"${tmux[@]}" new-session -d -x "${size%x*}" -y "${size#*x}" env LC_ALL=C.UTF-8 "$systoll" top -i 1 --budget "${BUDGET:-off}" "${names[@]}" \
    \; set status off \; resize-window -x "${size%x*}" -y "${size#*x}"
sleep "${SECONDS_SHOWN:-12}"
for key; do "${tmux[@]}" send-keys "$key" && sleep 0.3; done
"${tmux[@]}" capture-pane -peN | LC_ALL=C.UTF-8 "$here/terminal-to-svg.sh" "${size%x*}" "${size#*x}"
"${tmux[@]}" kill-server
