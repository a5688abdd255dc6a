#!/usr/bin/env bash
# Checks that systoll's memory stays flat while processes come and go, even after a stall.
# usage: tools/churn-memory.sh [MINUTES]      Needs root. The minutes follow a warm-up.
set -euo pipefail
systoll=${SYSTOLL:-$(dirname "$0")/../build/systoll}
minutes=${1:-10}
# The heap keeps its highest size. A budgeted trace comes to that only once it has all its 64 earlier
# windows, and has met the longest gaps between them. At 0.1% there are about three a minute.
warm_up=25

(while :; do sleep 0.002; done) &
churn=$!
trap 'kill "$churn"' EXIT
tracers=()
for options in "--budget off" "--budget off --threads" "--budget 0.1%"; do
    # shellcheck disable=SC2086 # several words
    "$systoll" stat -p "$churn" $options -o /dev/null &
    tracers+=($!)
done

# The tables' own pages become resident as the pools go round, so they are left out.
heap_kib() {
    for pid in "${tracers[@]}"; do awk '$1 == "RssAnon:" { printf "%d ", $2 }' "/proc/$pid/status"; done
}

for ((minute = 1; minute <= warm_up + minutes; minute++)); do
    sleep 60
    read -ra now <<<"$(heap_kib)"
    echo "minute $minute: ${now[*]} KiB"
    ((minute > warm_up)) || early=("${now[@]}")
    if ((minute == warm_up)); then kill -STOP "${tracers[@]}" && sleep 6 && kill -CONT "${tracers[@]}"; fi
done
for i in "${!now[@]}"; do
    ((now[i] <= early[i] * 11 / 10 + 512)) || { echo "churn-memory: it grew" >&2 && exit 1; }
done
echo "churn-memory: flat"
