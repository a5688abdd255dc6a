#!/usr/bin/env bash
# run.sh, booted up to three times while the emulator is at fault, and then with its CPUs taking
# turns. A failed command is not retried.
#
# Debian 12's QEMU now and then runs a stale breakpoint while the guest patches its own code, and
# the guest dies or loops. run.sh finds a loop in QEMU's log of interrupts, and returns 122. The
# stress run patches code so often that all three boots can fail. With --take-turns one thread
# emulates every CPU, so no code goes stale, but fewer races are tested.
set -uo pipefail

for _ in 1 2 3; do
    "$(dirname "$0")/run.sh" "$@"
    status=$?
    ((status == 122)) || exit "$status"
done
echo "QEMU failed in every boot, so the CPUs now take turns, which tests fewer races" >&2
exec "$(dirname "$0")/run.sh" --take-turns "$@"
