#!/usr/bin/env bash
# Which hypercalls does a Xen PV guest make, and what changed between two kernels?
#
# A guest cannot see every hypercall, or what one costs. These kernels are 64-bit, so the faults of
# 32-bit guests do not appear.
set -euo pipefail
# shellcheck source=tools/investigate/common.sh
. "$(dirname "$0")/common.sh"

measure() {
    mkdir -p "$out/switch/$1" "$out/mmap/$1"
    "$systoll" gen switch --ops=500 --record "$out/switch/$1/$2.gz" --force >/dev/null
    "$systoll" gen mmap --ops=200 --record "$out/mmap/$1/$2.gz" --force >/dev/null
}

boot() {
    guest --xen --kernel "$1" -- measure "$@"
    for workload in switch mmap; do
        "$systoll" report "$out/$workload/$1/$2.gz" --json >>"$out/$workload-$1.json"
    done
}

alternate 4 boot 6.1 6.12
for workload in switch mmap; do
    heading "gen $workload on 6.12"
    "$systoll" report "$out/$workload/6.12/1.gz" --full --top 5 | sed -nE '/^XEN (CAUSE|SYSCALL)/,/^$/p'
    heading "gen $workload, 6.1 (A) against 6.12 (B)"
    compare "$workload/6.1" "$workload/6.12" "$workload" | grep -E '^(METRIC|hypercalls)'
done

heading Conclusions
conclude "a context switch takes one or two hypercalls" \
    'map(xen("context_switch").hypercalls_each) | every(within(0.9; 2.1))' switch-{6.1,6.12}
conclude "a page fault takes one, for a PTE write that is not batched" \
    'map(xen("page_fault") | .hypercalls_each, .unbatched_pte_writes / .occurrences)
        | every(within(0.9; 1.1))' mmap-{6.1,6.12}
for kernel in 6.1 6.12; do
    conclude "on $kernel, munmap takes the same number in every boot, within 2%" \
        'map(xen("munmap").hypercalls_each) | max / min | below(1.02)' "mmap-$kernel"
done
conclude "the boots are enough for a verdict on each switch, mprotect, mremap and munmap" \
    '[(.[0] | rows("hypercalls")[] | select(.name == "context_switch")),
        (.[1] | rows("hypercalls")[] | select(.name | IN("mprotect", "mremap", "munmap")))]
        | length == 4 and every(.verdict != "too-few-runs")' switch mmap
