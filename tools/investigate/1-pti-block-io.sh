#!/usr/bin/env bash
# What does page-table isolation cost direct block I/O, and what would batching save?
#
# A guest cannot show the size of PTI's cost, which emulation multiplies many times over, or a real
# device on which the toll costs only CPU.
set -euo pipefail
# shellcheck source=tools/investigate/common.sh
. "$(dirname "$0")/common.sh"

measure() {
    local job=(gen io --bs=4k --rw=randread --norandommap --direct=1 --ioengine=libaio --iodepth=64
        --filename=/dev/nullb0 --number_ios=6400 --json)
    "$systoll" calibrate --json -o "$out/calibration-$1.json"
    "$systoll" "${job[@]}" --sweep batch=1,32 --rounds=1 -o "$out/batches-$1.json"
    [ "$1" = on ] || return 0
    "$systoll" "${job[@]}" --record "$out/tsc.gz" --force -o "$out/tsc.json"
    echo hpet >/sys/devices/system/clocksource/clocksource0/current_clocksource
    "$systoll" "${job[@]}" --record "$out/hpet.gz" --force -o "$out/hpet.json"
}

findings() {
    jq -r '.findings[] | "[\(.id)] \(.text)"' "$out/$1.json" | fmt -w 80 -t -s
}

for pti in off on; do
    heading "pti=$pti"
    guest --append "pti=$pti" --module "null_blk gb=1" -- measure "$pti"
    jq -r '"A crossing costs \(.calibration.crossing_ns) ns."' "$out/calibration-$pti.json"
    sweep_table "batches-$pti"
done
heading "Findings with pti=on, one I/O for each submit"
findings tsc
heading "The same, with a clocksource that the vDSO cannot read"
findings hpet

heading Conclusions
conclude "PTI makes a crossing dearer, here more than twice" \
    'map(.host.pti) == [false, true] and (map(.calibration.crossing_ns) | .[1] / .[0] | above(2))' \
    calibration-{off,on}
conclude "an I/O takes two calls, and under a tenth of one in batches of 32" \
    'every((variant("1").workload.per_op.syscalls | within(1.9; 2.1))
        and (variant("32").workload.per_op.syscalls | below(0.1)))' batches-{off,on}
conclude "with PTI, batching is advised and raises throughput" \
    '(.[0] | finds("unbatched-async")) and (.[1] |
        variant("32").workload.ops_per_second / variant("1").workload.ops_per_second | above(1))' \
    tsc batches-on
conclude "the clock falls out of the vDSO with hpet, and not with tsc" \
    'map(finds("clock-fallback")) == [true, false]' hpet tsc
