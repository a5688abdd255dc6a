#!/usr/bin/env bash
# Is a small difference between two kernels real, or is it variation between boots?
#
# A guest has no cycle or instruction counters, and its boots vary far more than a quiet machine's.
set -euo pipefail
# shellcheck source=tools/investigate/common.sh
. "$(dirname "$0")/common.sh"

measure() {
    mkdir -p "$out/$1"
    for run in 1 2 3; do
        "$systoll" gen mmap --ops=500 --clock=none --no-trace --record "$out/$1/$2-$run.gz" --force >/dev/null
    done
}

boot() {
    guest --kernel "$1" -- measure "$@"
}

alternate 5 boot 6.1 6.12
heading "gen mmap, 6.1 against 6.12"
compare 6.1 6.12 kernels

heading Conclusions
conclude "the unit of evidence is the boot, and there are enough for an interval" \
    '.[0] | .evidence == "boot" and (rows("task_clock") | every(.low | above(0)))' kernels
conclude "boots vary too much for these to settle 1%, and the report says how many more would" \
    '.[0] | rows("task_clock") | every((.detectable_pct | above(1)) and (.more_needed | above(0)))' kernels
