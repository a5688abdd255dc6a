#!/usr/bin/env bash
# Runs test programs that are already built, and ends with "N passed, N failed".
# usage: tests/run.sh BUILD [unit] [live] [guest]
# Each suite's whole output is kept in BUILD/tests/logs.
set -euo pipefail

guest_runner=$(realpath "$(dirname "$0")/../tools/guest/run.sh")
# Guests see the current folder, so a build outside the project works too.
cd "${1:?usage: $0 BUILD [unit] [live] [guest]}"
shift
logs=$PWD/tests/logs
rm -rf "$logs" && mkdir -p "$logs"
export SYSTOLL=${SYSTOLL:-$PWD/systoll}
guest_seconds=1500
[ -z "${SYSTOLL_EVERY_TEST:-}" ] || guest_seconds=3600

# suite NAME COMMAND...: runs a googletest program, shows its failures and records its counts.
suite() {
    local name=$1 log=$logs/$1.log start=$SECONDS status=0 passed failed
    shift
    for _ in 1 2 3; do
        status=0
        "$@" >"$log" 2>&1 </dev/null || status=$?
        # Only the emulator's own fault is tried again (see tools/guest/run.sh), never a failed test.
        if ((status != 122)) || grep -q '^\[  FAILED' "$log"; then break; fi
        echo "$name: QEMU ran stale code; booting again"
    done
    passed=$(grep -c '^\[       OK \]' "$log" || true)
    failed=$(grep -Ec '^\[ +(FAILED|SKIPPED) +\].* ms\)$' "$log" || true)
    # A crash, a guest that did not boot and a filter that matched nothing are failures too.
    if ((failed == 0 && (status != 0 || passed == 0))); then failed=1; fi
    if ((failed > 0)); then grep -Ev '^(\[( RUN  +| +OK |-+|=+)\]|$)' "$log" || true; fi
    printf '%-20s %4d ok %3d failing %5d s\n' "$name" "$passed" "$failed" $((SECONDS - start))
    echo "$passed $failed" >>"$logs/counts"
}

# in_guests BOOTS NAME KERNEL PROGRAM FILTER [RUNNER OPTION]...: with no filter, it does nothing.
# Several boots share a list that would outlast one guest's time-out. A fault of the emulator then
# repeats only one guest's share.
in_guests() {
    local boots=$1 name=$2 kernel=$3 program=$4 filter=$5 share=$logs/share-$3 boot
    shift 5
    [ -n "$filter" ] || return 0
    mkdir -p "$share"
    for ((boot = 0; boot < boots; boot++)); do
        suite "$name-$kernel-$boot" "$guest_runner" --kernel "$kernel" --share "$share" \
            --timeout "$guest_seconds" --disk 3G --module overlay "$@" -- \
            env SYSTOLL="$SYSTOLL" SYSTOLL_GUEST_SHARE="$share" GTEST_TOTAL_SHARDS="$boots" \
            GTEST_SHARD_INDEX="$boot" "tests/$program" --gtest_filter="$filter"
    done
}

run_unit() {
    suite unit tests/unit-tests
    # The simulations are arithmetic, which the sanitizers only make slow.
    suite unit-sanitized sanitize/tests/unit-tests --gtest_filter='-Simulation.*:Luck.*:LongHistory.*'
}

# With sudo's own variables, systoll would run the tests' commands as the caller.
as_root() {
    if ((EUID == 0)); then "$@"; else sudo env -u SUDO_UID -u SUDO_GID -u SUDO_USER "$@"; fi
}

run_live() {
    suite live as_root env SYSTOLL="$SYSTOLL" tests/live-tests
    # Those that reach the most of trace/ and run/, and do not depend on systoll's speed.
    local some='Counts.*:Tables.*:Targets.*:Workers.*:Paths.*:Slow.Lists*:Stacks.NameA*:Stacks.Reach*:Launch.*'
    some+=':GenJobs.EachName*:Trial.Measures*:History.GoesOn*:History.Top*:Record.ReportEquals*:Compare.Copies*:Serve.ATextfile*:Waits.ASleeper*:Programs.Scripts*'
    some+=':Objects.Each*:Objects.Listeners*:Objects.ABudget*:Causes.AHung*:Calls/Upstreams*/2-Counts.ShortThreads*'
    suite live-sanitized as_root env SYSTOLL="$PWD/sanitize/systoll" tests/live-tests --gtest_filter="$some"
}

# Under emulation each start of systoll takes ten seconds, and a reclaim test about a minute. So
# `make test` takes each subject's probes through both kernels, and shares out a few other tests.
# `make soak` sets SYSTOLL_EVERY_TEST, which runs everything on both.
run_kernel() {
    local kernel=$1 live small large='' xen='' kvm='' budget='Trial.EachStep*' lockdown='' pti=''
    local live_boots=1 large_boots=1
    live='Counts.RestartsAre*:Cache.WritesDirty*:Causes.Planted*:Rings.Multishot*'
    if [ -n "${SYSTOLL_EVERY_TEST:-}" ]; then
        live='-RedisServer.*:Strace.Compiler:*AgreeWithStrace*:Budget.*:Top*:Html.*:Serve*:Package.*'
        live+=':GenFio.*:GenJobs.*:Programs.The*:Programs.Eight*:Findings.*:Record.*:History.*:Compare.*:Waits.TheSpan*:Waits.ASleeper*'
        live+=':ObjectOutput.*:Objects.ABudget*:Causes.AHung*:Causes.Each*:Causes.AnEvent*:Budgets/*:Rings.AreEst*'
        live+=':Trial.*' live_boots=10 large_boots=3
        small='Mglru/*:Stalls.*:SmallHost.*' xen='Xen.*' kvm='Kvm.*' lockdown='Lockdown.*' pti='PtiOn.*'
        large="-$small:$xen:$kvm:$lockdown:$pti"
        budget+=':Budget.AFlatOut*:Budget.AStopped*:Trial.TheDelay*:Trial.Says*:Trial.Refuses*'
    elif [ "$kernel" = 6.1 ]; then
        live+=':Objects.Each*:Faults.OnAFile*:Stacks.UseAJit*'
        small='*AStream*/0' xen='Xen.Changing*' kvm='Kvm.ExitsAre*' budget+=':Budget.AFlatOut*'
        lockdown='Lockdown.*'
    else
        live+=':Cache.DontCache*:Objects.AContainer*'
        small='*ACgroupLimit*/1:Stalls.Dirty*' pti='PtiOn.*'
        large='Cgroup.Named*:Cgroup.ACpuLimit*:Cgroup.AThreadOver*:Cpus.OneComes*:Devices.*'
        large+=':BlockDevices.RequestsThrough*:Kernel.Missing*:PtiOff.*'
    fi
    in_guests "$live_boots" live "$kernel" live-tests "$live" --module tcp_diag # by which strace names sockets
    in_guests 1 reclaim "$kernel" guest-tests "$small" --memory 256
    in_guests 1 xen "$kernel" guest-tests "$xen" --xen --cpus 1
    in_guests 1 kvm "$kernel" guest-tests "$kvm" --module kvm_amd --cpus 1
    # Windows and trials patch kernel code all the time, which QEMU survives only with one CPU.
    in_guests 1 budget "$kernel" live-tests "$budget" --cpus 1
    in_guests 1 lockdown "$kernel" guest-tests "$lockdown" --append lockdown=confidentiality --cpus 1
    in_guests "$large_boots" guest "$kernel" guest-tests "$large" \
        --append "pti=off maxcpus=3" --cpus 4 --module "null_blk nr_devices=4 gb=1" \
        --module vhost_net --module xfs --module loop --module dm_mod
    in_guests 1 pti "$kernel" guest-tests "$pti" --append pti=on
}

run_guest() {
    local older
    run_kernel 6.1 &
    older=$!
    run_kernel 6.12
    wait "$older"
}

for part in "$@"; do
    case $part in
    unit) run_unit ;;
    live) run_live ;;
    guest) run_guest ;;
    *) echo "no tests called '$part'" >&2 && exit 2 ;;
    esac
done
awk '{ passed += $1; failed += $2 }
    END { print passed " passed, " failed " failed"; exit failed > 0 }' "$logs/counts"
