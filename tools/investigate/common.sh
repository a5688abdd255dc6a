# shellcheck shell=bash
# What the investigations share. Each builds systoll, works in build/investigations/NAME, and leaves
# its recordings and pages there. BOOTS sets the boots on each side of a comparison.
cd "$(dirname "$0")/../.." || exit
tools/setup.sh test >&2
make -s >&2
systoll=$PWD/build/systoll
out=$PWD/build/investigations/$(basename "$0" .sh)
rm -rf "$out" && mkdir -p "$out"

heading() {
    printf '\n== %s\n\n' "$*"
}

# guest [RUNNER OPTION]... -- FUNCTION [ARGUMENT]...: runs a function of the script in a new guest.
# With one CPU, no count depends on where a task ran, and no emulated CPU waits for another.
guest() {
    local options=()
    while [ "$1" != -- ]; do options+=("$1") && shift; done
    shift
    tools/guest/retry.sh --cpus 1 --share "$out" "${options[@]}" -- env systoll="$systoll" out="$out" \
        bash -ec "$(declare -f "$1"); \"\$@\"" bash "$@" 2> >(grep -Ev '^systoll: (tracing|warning: tracing)' >&2)
}

# alternate DEFAULT_BOOTS FUNCTION A B: calls FUNCTION SIDE BOOT for both sides in turn.
alternate() {
    local boot side
    for ((boot = 1; boot <= ${BOOTS:-$1}; boot++)); do
        for side in "$3" "$4"; do
            echo "boot $boot of ${BOOTS:-$1}: $side" >&2
            "$2" "$side" "$boot"
        done
    done
}

# compare A B NAME: folders within the investigation's. Leaves NAME.json and NAME.html there.
compare() (
    cd "$out" || exit
    "$systoll" compare "$1" "$2" --json -o "$3.json"
    "$systoll" compare "$1" "$2" --html -o "$3.html"
    "$systoll" compare "$1" "$2" --full
)

# sweep_table NAME: the sweep in NAME.json. A sweep prints text or JSON, and the checks need JSON.
sweep_table() {
    jq -r --argjson page "$(getconf PAGESIZE)" 'def show(unit): if . then "\(. * 100 | round / 100)\(unit)" else "-" end;
        def size: if . then . * $page / 1048576 | round else . end | show("M");
        .sweep | [.option, "OPS/S", "CALLS/OP", "GROWTH", "EVICTED", "KSWAPD"], (.variants[] |
            [.value] + if .not_run then ["not run: \(.not_run)"] else [
                (.workload | (.ops_per_second | round), (.per_op.syscalls | show(""))),
                (.workload.residency.growth_pages, .cache.host.evicted_pages | size),
                (.reclaim.kswapd_core_pct | show("%"))] end) | @tsv' "$out/$1.json" | expand -t 11
}

# conclude CLAIM FILTER NAME...: ends the script unless the jq filter gives exactly one `true`. Its
# input is the array of the NAME.json files.
conclude() {
    local claim=$1 filter=$2 files=("${@:3}")
    files=("${files[@]/#/$out/}") && files=("${files[@]/%/.json}")
    if ! jq -e -s -L tools/investigate "include \"checks\"; [$filter] == [true]" "${files[@]}" >/dev/null; then
        printf 'Not reached: %s. The evidence is in:\n' "$claim" >&2
        printf '  %s\n' "${files[@]}" >&2
        exit 1
    fi
    echo "Reached: $claim."
}

echo "Guests are emulated: their counts are exact, and their times show only direction."
