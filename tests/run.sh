#!/usr/bin/env bash
# Builds and runs tests, and ends with "N passed, N failed".
# usage: tests/run.sh BUILD [unit] [live] [guest] [every-guest] [long]
# Each suite's whole output is kept in BUILD/tests/logs, in a folder named after the parts.
set -euo pipefail

project=$(realpath "$(dirname "$0")/..")
build=${1:?usage: $0 BUILD [unit] [live] [guest] [every-guest] [long]}
shift
declare -A wanted
for part; do
    [[ $part =~ ^(unit|live|guest|every-guest|long)$ ]] || { echo "no tests called '$part'" >&2 && exit 2; }
    wanted[$part]=yes
done
# Guests see the current folder, so a build outside the project works too.
mkdir -p "$build" && cd "$build"
logs=$PWD/tests/logs/$(IFS=+ && echo "$*")
rm -rf "$logs" && mkdir -p "$logs"
export SYSTOLL=${SYSTOLL:-$PWD/systoll}
cpus=$(nproc)

# The live tests that hold on a busy host, beside other tracers. The rest compare times, or depend
# on how many calls the host makes, so each has the host to itself. So does a suite that is new.
side_by_side=(Backports Cache Compare Counts Each/GenCounts Endings Fleet Gen GenFio GenJobs GenLayout
    GenSafety History Host Html Launch Manual Neighbours ObjectOutput Objects ObjectsOfStrace Output OutputFiles
    Package Paths Programs Record RedisServer Release/Promises Serve Slow Strace Tables Targets Top
    TopLaunch TrustedFiles Upgrade Week)
except=(Compare.Timing GenJobs.AStonewall GenJobs.EachDirection GenJobs.EachTimed Objects.ABudget
    Output.Intervals Output.Duration Programs.TheReport Record.ReportTakes Tables.ShortIntervals
    Tables.ThreadsThatStart TopLaunch.WithNoTerminal ObjectOutput.Metrics)
# Left to `make soak`. Each takes many traces or many seconds, and its suite has shorter tests.
long=$(printf '%s*:' Budget.HeavyPageTraffic AlwaysOn.MemoryStays Phases/InStep \
    Compare.TheSameCommand Compare.TwiceTheSyscalls GenFio.DoesWhat ManyConnections)
# Likewise, but only under the sanitizers.
long_sanitized=$(printf '%s*:' '*RandomRetention.' Corpus.TheFirst Recording.EverySample Recording.IdleTasks \
    Recording.NoChanged)

wants() { [ -n "${wanted[$1]:-}" ]; }

# start COMMAND...: in the background, once there is room. Live tests sleep about half of the time.
started=()
start() {
    while (($(jobs -rp | wc -l) > 2 * cpus)); do wait -n || true; done
    "$@" &
    started+=($!)
}

# A job that dies before it has recorded its counts is a failure too.
finish() {
    local job
    for job in "${started[@]}"; do
        wait "$job" || { echo "a job ended with status $?" && echo "0 1" >>"$logs/counts"; }
    done
    started=()
}

# suite NAME COMMAND...: runs a googletest program, shows its failures and records its counts.
suite() {
    local name=$1 log=$logs/$1.log start=$SECONDS status=0 passed failed stolen
    shift
    for _ in 1 2 3; do
        status=0
        "$@" >"$log" 2>&1 </dev/null || status=$?
        # The emulator's own fault is tried again (see tools/guest/run.sh).
        if ((status != 122)) || grep -q '^\[  FAILED' "$log"; then break; fi
        echo "$name: QEMU ran stale code; booting again"
    done
    # Timings are void if the hypervisor stopped a CPU meanwhile, so such a test has one more run.
    mapfile -t stolen < <(awk '$2 == "STOLEN" { print $4 }' "$log")
    if ((${#stolen[@]} > 0 && status == 1)); then
        grep '^\[  STOLEN' "$log"
        status=0
        GTEST_TOTAL_SHARDS=1 GTEST_SHARD_INDEX=0 "$@" --gtest_filter="$(printf '%s:' "${stolen[@]}")" \
            >>"$log" 2>&1 </dev/null || status=$?
    else
        stolen=()
    fi
    passed=$(grep -c '^\[       OK \]' "$log" || true)
    failed=$(grep -Ec '^\[ +(FAILED|SKIPPED) +\].* ms\)$' "$log" || true)
    failed=$((failed - ${#stolen[@]}))
    # A crash, a guest that did not boot and a filter that matched nothing are failures too.
    if ((failed == 0 && (status != 0 || passed == 0))); then failed=1; fi
    if ((failed > 0)); then grep -Ev '^(\[( RUN  +| +OK |-+|=+)\]|$)' "$log" || true; fi
    printf '%-20s %4d ok %3d failing %5d s\n' "$name" "$passed" "$failed" $((SECONDS - start))
    echo "$passed $failed" >>"$logs/counts"
}

# in_shards COUNT NAME COMMAND...: starts that many processes, each with a share of the tests.
in_shards() {
    local count=$1 name=$2 index
    for ((index = 0; index < count; index++)); do
        GTEST_TOTAL_SHARDS=$count GTEST_SHARD_INDEX=$index start suite "$name-$index" "${@:3}"
    done
}

# With sudo's own variables, systoll would run the tests' commands as the caller.
as_root() {
    if ((EUID == 0)); then
        "$@"
    else
        sudo --preserve-env=SYSTOLL,GTEST_TOTAL_SHARDS,GTEST_SHARD_INDEX \
            env -u SUDO_UID -u SUDO_GID -u SUDO_USER "$@"
    fi
}

run_unit() {
    in_shards "$cpus" unit tests/unit-tests
    # The simulations are arithmetic, which the sanitizers only make slow.
    in_shards "$cpus" unit-sanitized sanitize/tests/unit-tests \
        --gtest_filter="-Simulation.*:Luck.*:LongHistory.*:$long_sanitized"
}

run_live_alone() {
    suite live-alone as_root tests/live-tests --gtest_filter="-$long$(printf '%s.*:' "${side_by_side[@]}")"
    # The build keeps the disk busy too, whatever its priority.
    wait "$1"
    suite live-exceptions as_root tests/live-tests --gtest_filter="$(printf '%s*:' "${except[@]}")"
    SYSTOLL=$PWD/sanitize/systoll suite live-alone-sanitized as_root tests/live-tests \
        --gtest_filter='Objects.ABudget*:Stacks.NameA*:Trial.Measures*'
}

run_live_side_by_side() {
    # One for each way through trace/ and run/.
    local some='Counts.Errnos*:Paths.Hostile*:Targets.Threads*:Slow.Lists*:GenJobs.EachName*'
    some+=':History.GoesOn*:Record.ReportEquals*:Compare.Copies*:Serve.ATextfile*'
    SYSTOLL=$PWD/sanitize/systoll in_shards 1 live-sanitized as_root tests/live-tests --gtest_filter="$some"
    in_shards $((4 * cpus)) live as_root tests/live-tests \
        --gtest_filter="$(printf '%s.*:' "${side_by_side[@]}")-$long$(printf '%s*:' "${except[@]}")"
}

run_long() {
    suite live-long as_root tests/live-tests --gtest_filter="$long"
    # Those that reach the most of trace/ and run/, and do not depend on systoll's speed.
    local more='Counts.*:Tables.*:Targets.*:Paths.*:Slow.Lists*:Launch.*:History.Top*:Programs.Scripts*'
    more+=':Objects.Each*:Objects.Listeners*:Stacks.Reach*:Waits.ASleeper*:Workers.*:Causes.AHung*'
    more+=':Calls/Upstreams*/2:OutputFiles.*:TrustedFiles.*-Counts.ShortThreads*'
    SYSTOLL=$PWD/sanitize/systoll suite live-sanitized as_root tests/live-tests --gtest_filter="$more"
    suite unit-sanitized sanitize/tests/unit-tests --gtest_filter="$long_sanitized"
}

# in_guests BOOTS NAME KERNEL PROGRAM FILTER [RUNNER OPTION]...
# Several boots share a list that would outlast one guest's time-out. A fault of the emulator then
# repeats only one guest's share.
in_guests() {
    local boots=$1 name=$2 kernel=$3 program=$4 filter=$5 share=$logs/share-$3 boot
    shift 5
    mkdir -p "$share"
    for ((boot = 0; boot < boots; boot++)); do
        suite "$name-$kernel-$boot" "$project/tools/guest/run.sh" --kernel "$kernel" --share "$share" \
            --timeout 3600 --disk 3G --module overlay "$@" -- \
            env SYSTOLL="$SYSTOLL" SYSTOLL_GUEST_SHARE="$share" GTEST_TOTAL_SHARDS="$boots" \
            GTEST_SHARD_INDEX="$boot" "tests/$program" --gtest_filter="$filter"
    done
}

# Every BPF program, loaded and counting.
run_probes_on() {
    in_guests 1 probes "$1" guest-tests 'Probes.*' --memory 256 --cpus 3 --take-turns \
        --module kvm_amd --module msr --module null_blk --module dm_round_robin
}

run_xen_probes_on() {
    in_guests 1 xen-probes "$1" guest-tests 'XenProbes.*' --xen --cpus 1
}

# The other guest tests, and the live tests that suit emulation.
run_the_rest_on() {
    local kernel=$1 live budget small='Mglru/*:Stalls.*:SmallHost.*'
    live='-RedisServer.*:Strace.Compiler:*AgreeWithStrace*:Budget.*:AlwaysOn.*:Phases/*:Top*:Html.*:Serve*:Package.*'
    live+=':GenFio.*:GenJobs.*:Programs.The*:Programs.Eight*:Findings.*:Record.*:History.*:Week.*:Compare.*:Waits.TheSpan*:Waits.ASleeper*'
    live+=':ObjectOutput.*:Objects.ABudget*:Causes.AHung*:Causes.Each*:Causes.AnEvent*:Budgets/*:Rings.AreEst*:Trial.*:Tails.*:ManyConnections.*:RequestMetrics.*'
    budget='AlwaysOn.Rare*Calls:Budget.AFlatOut*:Budget.AStopped*:Trial.EachStep*:Trial.TheDelay*:Trial.Says*:Trial.Refuses*'
    in_guests 10 live "$kernel" live-tests "$live" --module tcp_diag # by which strace names sockets
    in_guests 1 reclaim "$kernel" guest-tests "$small" --memory 256
    in_guests 1 xen "$kernel" guest-tests 'Xen.*' --xen --cpus 1
    in_guests 1 kvm "$kernel" guest-tests 'Kvm.*' --module kvm_amd --cpus 1
    # Windows and trials patch kernel code all the time, which QEMU survives only with one CPU.
    in_guests 1 budget "$kernel" live-tests "$budget" --cpus 1
    in_guests 1 lockdown "$kernel" guest-tests 'Lockdown.*' --append lockdown=confidentiality --cpus 1
    in_guests 3 guest "$kernel" guest-tests "-$small:*Probes.*:Xen.*:Kvm.*:Lockdown.*:PtiOn.*" \
        --append "pti=off maxcpus=3" --cpus 4 --module "null_blk nr_devices=4 gb=1" \
        --module vhost_net --module xfs --module loop --module dm_round_robin --nvme
    in_guests 1 pti "$kernel" guest-tests 'PtiOn.*' --append pti=on
}

on_both_kernels() {
    start "$1" 6.1
    start "$1" 6.12
}

make=("${MAKE:-make}" -C "$project" BUILD="$build")
goals=() sanitized=()
if wants unit; then goals+=(programs-unit programs-sanitized) sanitized+=(tests/unit-tests); fi
if wants live; then goals+=(programs-sanitized) sanitized+=(systoll); fi
if wants guest; then goals+=(programs-guest); fi
if wants every-guest; then goals+=(programs-guest programs-live); fi
if wants long; then goals+=(programs-live programs-sanitized) sanitized=(systoll tests/unit-tests); fi
goals+=(SANITIZED="${sanitized[*]}")

if wants live; then
    "${make[@]}" programs-live
    # The rest is built in the CPU time that these tests leave.
    chrt --idle 0 "${make[@]}" "${goals[@]}" &
    run_live_alone $!
    run_live_side_by_side
else
    "${make[@]}" "${goals[@]}"
fi
if wants guest; then
    on_both_kernels run_probes_on
    on_both_kernels run_xen_probes_on
fi
if wants unit; then run_unit; fi
finish
if wants every-guest; then on_both_kernels run_the_rest_on; fi
finish
if wants long; then run_long; fi
awk '{ passed += $1; failed += $2 }
    END { print passed " passed, " failed " failed"; exit failed > 0 }' "$logs/counts"
