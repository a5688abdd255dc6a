#!/usr/bin/env bash
# The quick checks: formatting, shell scripts, the direction of includes and the names of types.
# `make lint` adds clang-tidy.
set -euo pipefail
cd "$(dirname "$0")/.."

folders=(bpf user tests tools .ci)
mapfile -t code < <(find "${folders[@]}" -type f \( -name '*.[ch]' -o -name '*.cpp' \))
mapfile -t scripts < <(grep -rlIE '^#!.*[/ ](ba|da|a)?sh\b|^# shellcheck shell=' "${folders[@]}")

status=0
clang-format-19 --dry-run --Werror "${code[@]}" || status=1
shellcheck --external-sources "${scripts[@]}" || status=1
tools/check-includes.sh || status=1

# The linker would give two types of one name the same template code, and say nothing.
twins=$(grep -rhoP --include='*.h' '^(struct|class) \K\w+(?=( final)?( :.*)? \{)' user | sort | uniq -d)
[ -z "$twins" ] || { echo "two headers under user/ define: $twins" >&2 && status=1; }
exit "$status"
