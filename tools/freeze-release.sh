#!/usr/bin/env bash
# Saves what this build stores and prints in tests/fixtures/releases/NAME, where the tests of every
# later build hold themselves to it. Run it on the commit that is released. See docs/testing.md.
# usage: tools/freeze-release.sh NAME
set -euo pipefail
cd "$(dirname "$0")/.."
project=$PWD
out=$project/tests/fixtures/releases/${1:?usage: $0 NAME}
systoll=$project/build/systoll
export TZ=UTC

# A container as Kubernetes makes it under Docker, app in the pod prod/shop-0; and a service.
container_id=$(printf 'c%.0s' {1..64})
container=/sys/fs/cgroup/kubepods/pod11111111-2222-3333-4444-555555555555/$container_id
service=/sys/fs/cgroup/system.slice/shop.service

# in_cgroup FOLDER COMMAND...
in_cgroup() {
    (exec </dev/null >/dev/null && echo "$BASHPID" >"$1/cgroup.procs" && exec "${@:2}")
}

# record_services OPTION...: the container syncs; the service waits for a lock, a peer and a child.
record_services() {
    local recorder line=''
    mkdir -p "$container" "$service" "/var/lib/docker/containers/$container_id"
    echo '{"Name":"/k8s_app_shop-0_prod_uid_0"}' >"/var/lib/docker/containers/$container_id/config.v2.json"
    coproc ./systoll record --cgroup "$container" --cgroup "$service" "$@" 2>&1
    recorder=$COPROC_PID
    until [[ $line == *tracing* ]]; do read -r line <&"${COPROC[0]}"; done
    in_cgroup "$container" dd if=/dev/zero of=journal bs=4k count=1500 oflag=dsync status=none
    in_cgroup "$service" ./workload hot-lock 1000
    for what in reply child; do in_cgroup "$service" ./workload await "$what" "$what"; done
    sleep 11
    kill -TERM "$recorder"
    wait "$recorder"
}

# In a guest, so that the recordings say nothing of the machine that made them.
record() {
    cp "$systoll" build/tests/{workload,callers-omit,callers-omit.so} /scratch
    cd /scratch
    truncate -s 12M data
    ./systoll record -o "$out/inspected.gz" -i 500ms --threads --stacks --slow 20ms -- sh -c \
        'exec >/dev/null; sleep 1.2 & cat data; ./callers-omit 3000; wait'
    ./systoll record -o "$out/budget.gz" --budget 5% -- ./workload calls 3000000 </dev/null >/dev/null
    for run in 1 2; do
        ./systoll gen io --size=1M --rw=randrw --ops=2000 --directory=/scratch -i 100ms \
            --record "$out/gen-$run.gz" >/dev/null
    done
    truncate -s 4M index
    truncate -s 400M stream
    ./systoll record -o "$out/churn.gz" -i 1h -- sh -c 'exec >/dev/null; cat index; cat stream; cat index'
    ./systoll calibrate --json -o "$out/calibration.json"
    ./systoll trial --add 10us,20us -d 3 --max-loss 100 --progress getppid --json -o "$out/trial.json" -- \
        ./workload flat-out 10000 </dev/null >/dev/null
    record_services -o "$out/services.gz" -i 5s
    # Twice, for a gap, and both exact and estimated samples.
    date -s '2026-12-24 03:00' >/dev/null
    record_services --history history --budget off
    record_services --history history
    cp -r history "$out"
}

if [ -n "${SYSTOLL_GUEST:-}" ]; then record && exit; fi

make -s programs-live build/seeds build/tests/list-metrics
mkdir "$out"
tools/guest/retry.sh --cpus 1 --memory 256 --disk 1G --share "$out" -- tools/freeze-release.sh "$1"
cd "$out"
# Made-up samples, for the subjects that no single host has.
seeds=$(mktemp -d)
mkdir "$seeds"/{reader,history,jobs}
"$project/build/seeds" "$seeds"
cp "$seeds/reader/random-8.gz" every-subject.gz
rm -r "$seeds"

cat >reports.txt <<'END'
inspected report inspected.gz --threads
budget report budget.gz
churn report churn.gz
gen report gen-1.gz
every-subject report every-subject.gz
what-if-calibration report budget.gz --what-if calibration.json
what-if-recording report budget.gz --what-if gen-1.gz
what-if-change report budget.gz --what-if crossing=+200ns
compare compare gen-1.gz gen-2.gz
services report services.gz
container report services.gz --container app
pod report services.gz --pod prod/shop-0
unit report services.gz --unit shop
history report history
history-span report history --from 5s --to 15s
history-compare compare history --last 10s --against 30s
END
while read -r -a words; do "$systoll" "${words[@]:1}" --json >"${words[0]}.json"; done <reports.txt

# list_keys ARGUMENT...: the command, then each of its keys indented.
list_keys() {
    echo "$*"
    "$systoll" "$@" 2>/dev/null | jq -r '
        del(.. | (.errnos?, .mitigations?, .unavailable?) | objects | .[])
        | paths | select(last | type == "string") | map(strings) | "  " + join(".")' | sort -u
}
{
    list_keys report every-subject.gz --what-if crossing=+1us --json
    list_keys report churn.gz --json
    list_keys report inspected.gz --threads --json
    list_keys gen null --ops=100 --no-trace --rounds=1 --sweep numjobs=1 --json
    list_keys compare gen-1.gz gen-2.gz --json
    list_keys report services.gz --json
    list_keys report history --json
    list_keys compare history --last 10s --against 30s --json
    list_keys trial --add 10us,20us -d 500ms --max-loss 100 --json -o - -- \
        fio --name=reads --filename=/dev/zero --size=1G --time_based --runtime=2 --output=/dev/null
    list_keys calibrate --json
    list_keys doctor --json
} >keys.txt

# A line is a command and a flag, with one of its values if it has a fixed set of them.
"$systoll" manual zsh | awk -F "'" '
    /^\047.* \047\*\)$/ { command = $2 }
    match($0, /"\*-[^[]*/) {
        flag = command substr($0, RSTART + 2, RLENGTH - 2)
        if (!match($0, /:value:\(.*\)/)) { print flag ($0 ~ /:value:/ ? " VALUE" : ""); next }
        for (i = split(substr($0, RSTART + 8, RLENGTH - 9), choices, " "); i > 0; i--) print flag, choices[i]
    }' | sort >flags.txt

"$project/build/tests/list-metrics" ./*.gz >metrics.txt
