#!/usr/bin/env bash
# Which hypercalls does a Xen PV guest make, and what changed between two kernels?
set -euo pipefail
# shellcheck source=tools/investigate/common.sh
. "$(dirname "$0")/common.sh"

measure() {
    mkdir -p "$out/switch/$1" "$out/mmap/$1"
    "$systoll" gen switch --ops=1000 --record "$out/switch/$1/$2.gz" --force >/dev/null
    "$systoll" gen mmap --ops=200 --record "$out/mmap/$1/$2.gz" --force >/dev/null
}

boot() {
    guest --xen --kernel "$1" -- measure "$@"
}

alternate 2 boot 6.1 6.12
for workload in switch mmap; do
    heading "gen $workload on 6.12"
    "$systoll" report "$out/$workload/6.12/1.gz" --top 5 | sed -n '/^XEN CAUSE/,/from a guest/p'
    heading "gen $workload, 6.1 (A) against 6.12 (B)"
    compare "$workload/6.1" "$workload/6.12" | grep -E '^(METRIC|hypercalls)'
done
