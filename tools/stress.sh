#!/usr/bin/env bash
# Stresses a whole kernel under systoll, in a guest. The runner fails on any kernel warning.
# usage: tools/stress.sh [6.1|6.12]...      Needs `make programs-live`, stress-ng and jq.
set -euo pipefail
cd "$(dirname "$0")/.."
systoll=build/systoll workload=build/tests/workload report=/tmp/report.json

if [ -z "${SYSTOLL_GUEST:-}" ]; then
    for kernel in "${@:-6.12}"; do
        tools/guest/retry.sh --kernel "$kernel" --cpus 3 --memory 2048 --disk 8G --timeout 3600 -- tools/stress.sh
    done
    exit
fi

# traced BUDGET COMMAND...: traces the whole guest while the command runs.
traced() {
    "$systoll" stat -a --budget "$1" --json -o "$report" -- "${@:2}" </dev/null >/tmp/out 2>/tmp/err ||
        { cat /tmp/err && false; }
}

# expect NAME SYSCALL COUNT: with no budget, what is shown and what is lost make up the count.
expect() {
    local shown lost
    shown=$(jq --arg name "$2" '[.syscalls[] | select(.name == $name) | .calls] | add // 0' "$report")
    lost=$(jq '.lost | .no_row + .missed_exit' "$report")
    echo "$1: $shown shown + $lost lost of $3; $(jq -c '.lost | with_entries(select(.value > 0))' "$report")"
    # Some of what was lost may have been other syscalls.
    ((shown <= $3 && shown + lost >= $3))
}

# beside NAME COMMAND...: makes known calls, of a number that nothing else uses, during the command.
beside() {
    # shellcheck disable=SC2016 # the inner shell expands it
    local name=$1 script='"${@:2}" & "$1" numbers 100000 999 && wait $!'
    shift
    traced off bash -c "$script" bash "$workload" "$@"
    expect "$name" syscall_999 100000
    traced 5% bash -c "$script" bash "$workload" "$@"
    echo "$name, under a budget: $(jq '.budget.windows' "$report") windows"
}

hotplug() {
    for _ in {1..10}; do
        echo 0 >/sys/devices/system/cpu/cpu1/online && sleep 0.2
        echo 1 >/sys/devices/system/cpu/cpu1/online && sleep 0.2
    done
}

squeeze() {
    truncate -s 6G /scratch/large
    stress-ng --vm 1 --vm-bytes 1400M --vm-keep --timeout 20 --temp-path /scratch &
    timeout 20 cat /scratch/large >/dev/null || true
    wait $!
}
export -f hotplug squeeze

storm=(stress-ng --temp-path /scratch --timeout 15)
beside "syscall storm" "${storm[@]}" --get 1 --null 1 --pipe 1 --signal 1 --dentry 1 --futex 1
beside "fork storm" "${storm[@]}" --fork 2 --vfork 1 --pthread 1 --zombie 1 --zombie-max 500
beside "CPU hotplug" hotplug
beside "memory pressure" squeeze
traced off "$workload" live-threads 10000 10
expect "10,000 live threads" getppid 100000
traced off "$workload" churn 100000 3
expect "100,000 short processes" getppid 300000
echo "stress: passed on $(uname -r)"
