#!/usr/bin/env bash
# What does page-table isolation do to the latency of small-file operations on tmpfs?
#
# A guest cannot show the contention between real cores that ten processes meet on hardware.
set -euo pipefail
# shellcheck source=tools/investigate/common.sh
. "$(dirname "$0")/common.sh"

measure() {
    for jobs in 1 10; do
        mkdir -p "$out/$jobs/pti-$1"
        "$systoll" gen meta --directory=/dev/shm --numjobs="$jobs" --ops=$((8000 / jobs)) --no-trace \
            --record "$out/$jobs/pti-$1/$2.gz" --force >/dev/null
    done
}

boot() {
    guest --append "pti=$1" -- measure "$@"
}

alternate 5 boot off on
for jobs in 1 10; do
    heading "Processes: $jobs"
    compare "$jobs/pti-off" "$jobs/pti-on" "processes-$jobs"
done

heading Conclusions
conclude "the sides differ in PTI" \
    'every(any(.environment[]; . == {what: "pti", a: "off", b: "on"}))' processes-{1,10}
conclude "with one process, PTI slows all four operations, and at least one surely" \
    '.[0] | rows("latency") | length == 4 and every(.relative_speed | below(1))
        and any(.verdict == "different")' processes-1
conclude "with ten, PTI surely slows the work as a whole" \
    '.[0] | rows("wall_time") | every(.high | below(1))' processes-10
echo "The overlaid densities are in $out/*.html."
