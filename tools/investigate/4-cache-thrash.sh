#!/usr/bin/env bash
# Where is the cliff when buffered reads outgrow the page cache, and which modes avoid it?
set -euo pipefail
# shellcheck source=tools/investigate/common.sh
. "$(dirname "$0")/common.sh"

measure() {
    local job=(gen io --directory=/scratch --size=10xram --nrfiles=10 --rw=randread --bs=64k)
    "$systoll" "${job[@]}" --runtime=12 --record "$out/cliff.gz" --force >/dev/null
}

heading "Random reads of ten times memory, in a 256 MB guest"
guest --memory 256 --disk 4G -- measure
"$systoll" report "$out/cliff.gz" --top 3 | sed -n '/KSWAPD/,/^$/p; /^Churn/p; /^kswapd/,/^$/p; /^\[/,/^$/p'
"$systoll" report "$out/cliff.gz" --html -o "$out/cliff.html"

# The guests' kernels are too old for RWF_DONTCACHE. This reads 256 MB, so the host is not stressed.
heading "The four modes on this host (not emulated), by the growth of the files' cache"
"$systoll" gen io --size=256M --rw=randread --bs=64k --no-trace --sweep cache=buffered,dontcache,fadvise,direct
echo "The cliff is drawn in $out/cliff.html."
