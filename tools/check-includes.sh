#!/usr/bin/env bash
# Checks that includes under user/ point one way:
#   cli -> {collect, gen, store, report, top, serve} -> model -> base
# Anything above base may include abi.h. Only collect may include libbpf or a skeleton.
# usage: check-includes.sh [PROJECT]
set -euo pipefail
cd "${1:-$(dirname "$0")/..}"

# shellcheck disable=SC2016 # an awk program
find user -type f \( -name '*.cpp' -o -name '*.h' -o -name '*.inc' \) -print0 | sort -z | xargs -0 awk '
    function complain(reason) {
        printf "%s:%d: %s\n", FILENAME, FNR, reason
        failed = 1
    }
    BEGIN {
        level["base"] = 1; level["model"] = 2; level["cli"] = 4; level["main.cpp"] = 5
        split("collect gen store report top serve", middle)
        for (i in middle) level[middle[i]] = 3
    }
    FNR == 1 {
        split(FILENAME, path, "/"); from = path[2]
        if (!(from in level)) complain("user/" from " has no level in tools/check-includes.sh")
    }
    /^[ \t]*#[ \t]*include/ && (from in level) {
        split($0, pieces, /["<>]/); header = pieces[2]
        split(header, path, "/"); to = path[1]
        if (to == "bpf" || header ~ /\.skel\.h$/) {
            if (from != "collect") complain("only collect may include " header)
        } else if (header == "abi.h") {
            if (from == "base") complain("base may not include abi.h")
        } else if (to in level) {
            if (to != from && level[to] >= level[from]) complain(from " may not include " header)
        } else if ($0 ~ /include[ \t]*"/) {
            complain("name " header " by its path under user/")
        }
    }
    END { exit failed }'
