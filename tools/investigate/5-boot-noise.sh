#!/usr/bin/env bash
# Is a small difference between two kernels real, or is it variation between boots?
set -euo pipefail
# shellcheck source=tools/investigate/common.sh
. "$(dirname "$0")/common.sh"

measure() {
    mkdir -p "$out/$1"
    for run in 1 2 3; do
        "$systoll" gen mmap --ops=1500 --clock=none --no-trace --record "$out/$1/$2-$run.gz" --force >/dev/null
    done
}

boot() {
    guest --kernel "$1" -- measure "$@"
}

alternate 5 boot 6.1 6.12
heading "gen mmap, 6.1 against 6.12"
compare 6.1 6.12
