#!/usr/bin/env bash
# Checks that includes under user/ point one way:
#   cli -> run -> {top, serve, compare, gen, doctor, history, trial} -> diagnose -> subjects
#       -> trace -> {host, store, budget, render, symbols} -> account -> core -> base
# Anything above base may include abi.h. Only trace and subjects may include libbpf or a skeleton.
# No files, and no subjects' folders, include each other in a circle.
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
        count = split("base;core;account;host store budget render symbols;trace;subjects;diagnose;" \
            "top serve compare gen doctor history trial;run;cli;main.cpp", layers, ";")
        for (i = 1; i <= count; i++) {
            split(layers[i], folders, " ")
            for (j in folders) level[folders[j]] = i
        }
    }
    FNR == 1 {
        split(FILENAME, path, "/"); from = path[2]
        if (!(from in level)) complain("user/" from " has no level in tools/check-includes.sh")
    }
    /^[ \t]*#[ \t]*include/ && (from in level) {
        split($0, pieces, /["<>]/); header = pieces[2]
        split(header, path, "/"); to = path[1]
        if (to == "bpf" || header ~ /\.skel\.h$/) {
            if (from != "trace" && from != "subjects") complain("only trace and subjects may include " header)
        } else if (header ~ /^(([a-z0-9]+_)?abi|thread_waits|chosen_cgroups|subject_list|wait_rule_list)\.h$/) {
            if (from == "base") complain("base may not include abi.h")
        } else if (to in level && to != header) {
            if (to != from && level[to] >= level[from]) complain(from " may not include " header)
        } else if ($0 ~ /include[ \t]*"/) {
            complain("name " header " by its path under user/")
        }
    }
    END { exit failed }'

# Each line is an includer and what it includes. tsort fails on a circle, and names it.
edges=$(grep -rHo '^#include "[^"]*"' bpf user |
    sed -E 's|^bpf/([a-z]+/)+||; s|^user/||; s|:#include "(.*)"| \1|')
tsort <<<"$edges" >/dev/null
sed -nE 's|^(subjects/[a-z_]+)/.* (subjects/[a-z_]+)/.*|\1 \2|p' <<<"$edges" | tsort >/dev/null
