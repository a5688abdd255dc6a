#!/usr/bin/env bash
# run.sh, booted up to three times while the emulator is at fault. A failed command is not retried.
set -uo pipefail

for _ in 1 2 3; do
    "$(dirname "$0")/run.sh" "$@"
    status=$?
    ((status == 122)) || break
done
exit "$status"
