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
guest() {
    local options=()
    while [ "$1" != -- ]; do options+=("$1") && shift; done
    shift
    tools/guest/retry.sh --share "$out" "${options[@]}" -- env systoll="$systoll" out="$out" \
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

# compare A B: folders within the investigation's.
compare() {
    (cd "$out" && "$systoll" compare "$1" "$2" && "$systoll" compare "$1" "$2" --html -o "${2//\//-}.html")
}

echo "Guests are emulated: their counts are exact, and their times show only direction."
