#!/usr/bin/env bash
# What does page-table isolation do to the latency of small-file operations on tmpfs?
set -euo pipefail
# shellcheck source=tools/investigate/common.sh
. "$(dirname "$0")/common.sh"

measure() {
    for jobs in 1 10; do
        mkdir -p "$out/$jobs/pti-$1"
        "$systoll" gen meta --directory=/dev/shm --numjobs="$jobs" --runtime=2 --no-trace \
            --record "$out/$jobs/pti-$1/$2.gz" --force >/dev/null
    done
}

boot() {
    guest --append "pti=$1" -- measure "$@"
}

alternate 4 boot off on
for jobs in 1 10; do
    heading "Processes: $jobs"
    compare "$jobs/pti-off" "$jobs/pti-on"
done
echo "The overlaid densities are in $out/*.html."
