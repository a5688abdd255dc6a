#!/usr/bin/env bash
# run.sh, booted up to three times while the emulator is at fault, and then with its CPUs taking
# turns. A failed command is not retried.
set -uo pipefail

for _ in 1 2 3; do
    "$(dirname "$0")/run.sh" "$@"
    status=$?
    ((status == 122)) || exit "$status"
done
echo "QEMU failed in every boot, so the CPUs now take turns, which tests fewer races" >&2
exec "$(dirname "$0")/run.sh" --take-turns "$@"
