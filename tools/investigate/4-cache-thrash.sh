#!/usr/bin/env bash
# Where is the cliff when buffered reads outgrow the page cache, and which modes avoid it?
#
# The cliff is where CACHED stops growing: from there each page read costs an eviction. A guest
# cannot show the steep cliff of a device so fast that kswapd takes a whole core.
# shellcheck disable=SC2016 # jq has variables of its own
set -euo pipefail
# shellcheck source=tools/investigate/common.sh
. "$(dirname "$0")/common.sh"

# The files are holes and the guest has one CPU. Like a very fast device, that leaves the page cache
# as the only cost. Each run reads twice the guest's memory.
measure() {
    truncate -s 512M /scratch/data{0..9}
    local job=(gen io --filename="$(printf '%s:' /scratch/data{0..8})/scratch/data9" --rw=randread --bs=1M
        --number_ios=1000)
    # A first pass takes the emulator's own costs: touching memory, and reusing pages that held code.
    "$systoll" "${job[@]}" --no-trace >/dev/null
    "$systoll" "${job[@]}" -i 250ms --record "$out/cliff.gz" --force --json -o "$out/cliff.json"
    "$systoll" "${job[@]}" --sweep cache=buffered,dontcache,fadvise,direct --rounds=1 --json -o "$out/modes.json"
}

heading "Random reads over files of ten times memory, in a 512 MB guest"
guest --memory 512 --disk 6G -- measure
"$systoll" report "$out/cliff.gz" --top 3 | sed -n '/KSWAPD/,/^$/p; /^\[/,/^$/p'
"$systoll" report "$out/cliff.gz" --html -o "$out/cliff.html"
heading "The same reads in each mode that the guest's kernel has"
sweep_table modes

# The guests' kernels are too old for RWF_DONTCACHE. This reads 256 MB, so the host is not stressed.
heading "The modes on this host (not emulated), with no memory pressure"
"$systoll" gen io --size=256M --rw=randread --bs=64k --no-trace --sweep cache=buffered,dontcache,fadvise,direct \
    --json -o "$out/host.json"
sweep_table host

heading Conclusions
conclude "the cache fills with no eviction, and then kswapd evicts about a page for each one read" \
    '.[0] | .cache.page_bytes as $page | .workload | (.bytes_per_op / $page) as $pages | .series
        | (map(.evicted_pages > 0) | index(true)) as $cliff | ($cliff | above(0)) and (.[$cliff + 1:]
        | (map(.kswapd_cpu_ns) | add | above(0))
        and ((map(.evicted_pages) | add) / (map(.ops) | add) / $pages | within(0.8; 1.25)))' cliff
conclude "the reader is named for the churn" '.[0] | finds("cache-churn")' cliff
conclude "under pressure, each other mode that ran evicts under a tenth of what buffered reads do" \
    '.[0] | variant("buffered").cache.host.evicted_pages as $buffered
        | [variant("fadvise", "direct"), (variant("dontcache") | select(.not_run | not))]
        | length >= 2 and every(.cache.host.evicted_pages | below($buffered / 10))' modes
conclude "on this host, each other mode that ran leaves under a tenth of what buffered reads cache" \
    '.[0] | variant("buffered").workload.residency.growth_pages as $buffered
        | [variant("dontcache", "fadvise", "direct") | select(.not_run | not)]
        | every(.workload.residency.growth_pages | below($buffered / 10))' host
echo "The cliff is drawn in $out/cliff.html."
