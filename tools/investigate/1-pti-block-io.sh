#!/usr/bin/env bash
# What does page-table isolation cost direct block I/O, and what would batching save?
set -euo pipefail
# shellcheck source=tools/investigate/common.sh
. "$(dirname "$0")/common.sh"

measure() {
    local job=(gen io --bs=4k --rw=randread --norandommap --direct=1 --ioengine=libaio --iodepth=64
        --filename=/dev/nullb0 --runtime=2)
    "$systoll" calibrate | grep -E '^ +(crossing|PTI)'
    "$systoll" "${job[@]}" --sweep batch=1,32 --rounds=1
    "$systoll" "${job[@]}" --record "$out/pti-$1.gz" --force >/dev/null
    echo hpet >/sys/devices/system/clocksource/clocksource0/current_clocksource
    "$systoll" "${job[@]}" --record "$out/pti-$1-hpet.gz" --force >/dev/null
}

findings() {
    "$systoll" report "$out/$1.gz" --json | jq -r '.findings[] | "[\(.id)] \(.text)"' | fmt -w 80 -t -s
}

for pti in off on; do
    heading "pti=$pti"
    guest --append "pti=$pti" --module "null_blk gb=1" -- measure "$pti"
done
heading "Findings with pti=on, one I/O for each submit"
findings pti-on
heading "The same, with a clocksource that the vDSO cannot read"
findings pti-on-hpet
