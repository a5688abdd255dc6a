#!/usr/bin/env bash
# Where is the cliff when buffered reads outgrow the page cache, and which modes avoid it?
set -euo pipefail
# shellcheck source=tools/investigate/common.sh
. "$(dirname "$0")/common.sh"

# The files are holes and the guest has one CPU. Like a very fast device, that leaves the page cache
# as the only cost.
measure() {
    truncate -s 512M /scratch/data{0..9}
    local job=(gen io --filename="$(printf '%s:' /scratch/data{0..8})/scratch/data9" --rw=randread --bs=1M)
    # A first pass takes the emulator's own costs: touching memory, and reusing pages that held code.
    "$systoll" "${job[@]}" --number_ios=1600 --no-trace >/dev/null
    "$systoll" "${job[@]}" --runtime=6 -i 500ms --record "$out/cliff.gz" --force >/dev/null
}

heading "Random reads of ten times memory, in a 512 MB guest"
guest --cpus 1 --memory 512 --disk 6G -- measure
"$systoll" report "$out/cliff.gz" --top 3 | sed -n '/KSWAPD/,/^$/p; /^kswapd/,/^$/p; /^\[/,/^$/p'
"$systoll" report "$out/cliff.gz" --html -o "$out/cliff.html"

# The guests' kernels are too old for RWF_DONTCACHE. This reads 256 MB, so the host is not stressed.
heading "The four modes on this host (not emulated), by the growth of the files' cache"
"$systoll" gen io --size=256M --rw=randread --bs=64k --no-trace --sweep cache=buffered,dontcache,fadvise,direct
echo "The cliff is drawn in $out/cliff.html."
