#!/usr/bin/env bash
# Runs one command as root in a QEMU guest. See docs/testing.md.
set -euo pipefail

usage() {
    cat <<'END'
usage: tools/guest/run.sh [OPTION]... [--] COMMAND [ARGUMENT]...

  --kernel 6.1|6.12   the Debian kernel to boot (6.12)
  --append TEXT       boot options, such as "pti=on"
  --cpus N            processors (2), or QEMU's -smp syntax
  --take-turns        run them in turns, on one thread: slower, but no stale code
  --memory MB         memory (1024)
  --disk SIZE         an empty ext4 disk on /scratch, such as 2G
  --nvme              an NVMe disk with multipath, /dev/nvme0n1, that keeps no data
  --module "NAME [PARAMETER]..."   a module to load; repeatable
  --share FOLDER      a folder that the guest may write; repeatable
  --systemd           systemd is process 1, and /usr and /etc take writes, which are not kept
  --layer FOLDER      with that, more files for those two; see fetch-layer.sh
  --xen               boot Xen, with the kernel as its PV dom0
  --timeout SECONDS   (900)

The guest sees /usr, /etc, the project and the current folder, read-only.
Exit status: the command's; 125 if the guest failed to run it; 124 on a time-out;
123 if the kernel logged a warning; 122 if the emulator ran stale code, which is worth a retry.
END
}

here=$(dirname "$(realpath "$0")")
project=$(realpath "$here/../..")
kernel=6.12 append='' cpus=2 memory=1024 disk='' timeout=900 xen='' systemd='' layer=''
accel=tcg nvme=''
modules=(virtio_pci virtio_console 9pnet_virtio 9p)
writable=()
while [ $# -gt 0 ]; do
    case $1 in
    --kernel) kernel=$2 ;;
    --append) append="$append $2" ;;
    --cpus) cpus=$2 ;;
    --memory) memory=$2 ;;
    --disk) disk=$2 && modules+=(virtio_blk crc32c_generic ext4) ;;
    --module) modules+=("$2") ;;
    --share) writable+=("$(realpath "$2")") ;;
    --timeout) timeout=$2 ;;
    --layer) layer=$(realpath "$2") ;;
    --systemd) systemd=yes && modules+=(overlay) && shift && continue ;;
    --nvme) nvme=yes && modules+=(nvme) && shift && continue ;;
    --xen) xen=yes && shift && continue ;;
    --take-turns) accel=tcg,thread=single && shift && continue ;;
    -h | --help) usage && exit 0 ;;
    --) shift && break ;;
    -*) echo "unknown option $1" >&2 && usage >&2 && exit 2 ;;
    *) break ;;
    esac
    shift 2
done
[ $# -gt 0 ] || { usage >&2 && exit 2; }

PATH=$PATH:/usr/sbin:/sbin
linux=$("$here/fetch-kernel.sh" "$kernel")
work=$(mktemp -d "${TMPDIR:-/var/tmp}/systoll-guest.XXXXXX")
trap 'rm -rf "$work"' EXIT
image=$work/initramfs
# Xen crashes with SMAP. With ERMS the kernel copies by bytes, and QEMU emulates them one at a time.
qemu=(qemu-system-x86_64 -accel "$accel" -cpu 'max,-smap,-erms' -smp "$cpus" -m "$memory" -nodefaults
    -display none -nic none -no-reboot -serial "file:$work/console" -device virtio-serial-pci)

add_modules() {
    local wanted path parameters name
    for wanted in "${modules[@]}"; do
        # shellcheck disable=SC2086 # a name, then its parameters
        modprobe -C /dev/null -d "$linux" -S "$(basename "$linux"/lib/modules/*)" --show-depends $wanted
    done | awk '$1 == "insmod" && !seen[$2]++' | while read -r _ path parameters; do
        name=modules/$(basename "$path" .xz)
        xz -dcf "$path" >"$image/$name"
        echo "/$name $parameters"
    done >"$image/modules/order"
}

# add_share FOLDER ro|rw
add_share() {
    local tag=share${#qemu[@]} access='' options=cache=none
    [ "$2" = rw ] || { access=,readonly=on options=ro,cache=loose; }
    qemu+=(-virtfs "local,path=$1,mount_tag=$tag,security_model=none,multidevs=remap$access")
    echo "$tag $1 $options" >>"$image/shares"
}

# add_port NAME FILE
add_port() {
    qemu+=(-chardev "file,id=$1,path=$2,append=on" -device "virtserialport,chardev=$1,name=$1")
}

mkdir -p "$image"/{bin,dev,proc,sys,modules}
cp /bin/busybox "$image/bin/"
cp "$here/init" "$here/finish" "$image/"
add_modules
for folder in /usr /etc "$project"; do add_share "$folder" ro; done
case $PWD/ in "$project"/* | // | /tmp/) ;; *) add_share "$PWD" ro ;; esac
[ -z "$layer" ] || add_share "$layer" ro
[ -z "$systemd" ] || echo "$layer" >"$image/systemd"
for folder in "${writable[@]}"; do add_share "$folder" rw; done
{
    printf 'cd %q\n' "$PWD"
    printf '%q ' "$@"
} >"$image/job"
if [ -n "$disk" ]; then
    truncate -s "$disk" "$work/disk"
    mkfs.ext4 -q -E lazy_itable_init=0,lazy_journal_init=0 "$work/disk"
    qemu+=(-drive "file=$work/disk,format=raw,if=virtio,cache=unsafe")
fi
[ -z "$nvme" ] || qemu+=(-device 'nvme-subsys,id=paths' -device 'nvme,serial=1,subsys=paths'
    -blockdev 'null-co,node-name=nvme,read-zeroes=on' -device 'nvme-ns,drive=nvme,shared=on')
(cd "$image" && find . | cpio --quiet -o -H newc -R 0:0) >"$work/initrd"

touch "$work"/{stdout,stderr,status}
for name in stdout stderr status; do add_port "$name" "$work/$name"; done
append="loglevel=5 panic=-1 tsc=reliable no_timer_check softlockup_all_cpu_backtrace=1 $append"
# The guest's TSC is the host's, and on a busy host it can misjudge the rate many times over.
# On x86, BogoMIPS are twice that rate in MHz.
append="$(awk '$1 == "bogomips" { printf "tsc_early_khz=%d", $3 * 500; exit }' /proc/cpuinfo) $append"
if [ -n "$xen" ]; then
    qemu+=(-kernel "$("$here/fetch-kernel.sh" xen)/xen" -append "console=com1 dom0_mem=$((memory * 3 / 4))M"
        -initrd "$linux/vmlinux console=hvc0 ${append//,/,,},$work/initrd")
else
    qemu+=(-kernel "$linux/vmlinux" -initrd "$work/initrd" -append "console=ttyS0 $append")
fi

mkfifo "$work/monitor.in"
ln -s /dev/null "$work/monitor.out"
qemu+=(-monitor "pipe:$work/monitor" -D "$work/interrupts")

# Prints the kernel address, if any, whose breakpoint the guest hits over and over right now.
busy_breakpoint() {
    : >"$work/interrupts"
    { echo 'log int' && sleep 0.2 && echo 'log none'; } 1<>"$work/monitor.in"
    awk '/ v=03 .* cpl=0 / && ++hits[$6] == 100 { print $6; exit }' "$work/interrupts"
}

# No real patch leaves its breakpoint in for seconds.
loops_on_breakpoint() {
    local address
    address=$(busy_breakpoint)
    [ -n "$address" ] && sleep 3 && [ "$address" = "$(busy_breakpoint)" ]
}

# Ends a locked-up guest without waiting for the timeout. A loop in the timer's handler blinds the
# kernel's own detector, so a guest that is only silent gets a look too.
end_lock_up() {
    local locked printed
    until timeout --foreground 20 tail -s 0.1 --pid "$guest" -f /dev/null; do
        locked=$(grep 'soft lockup' "$work/console" || true)
        printed=$(find "$work"/{stdout,stderr} -newermt '20 seconds ago')
        if [[ $locked || ! $printed ]] && loops_on_breakpoint; then touch "$work/looped"; fi
        if [[ $locked || -e $work/looped ]]; then kill "$guest"; fi
    done
}

timeout --foreground "$timeout" "${qemu[@]}" </dev/null &
guest=$!
trap 'kill "$guest" 2>/dev/null' INT TERM
end_lock_up &
tail -s 0.1 -c +1 --pid "$guest" -f "$work/stdout" &
tail -s 0.1 -c +1 --pid "$guest" -f "$work/stderr" >&2 &
ended=0
wait "$guest" || ended=$?
wait

# give_up STATUS REASON
give_up() {
    echo "guest $kernel: $2; the console ended with:" >&2
    tail -n 60 "$work/console" >&2
    exit "$1"
}
# Before 8.1, QEMU can keep a translation of code that another CPU is patching. The guest then
# meets a breakpoint that is no longer there, and dies or loops. Attaching a probe patches code.
! grep -Eq '\] (Oops: )?int3: 0000' "$work/console" || give_up 122 "QEMU ran a stale breakpoint"
[ ! -e "$work/looped" ] || give_up 122 "QEMU looped on a stale breakpoint"
[ "$ended" -ne 124 ] || give_up 124 "timed out after $timeout s"
! grep -q 'soft lockup' "$work/console" || give_up 123 "the kernel locked up"
[ -s "$work/status" ] || give_up 125 "the command did not run to its end"
! grep -Eq '\] (WARNING: CPU|BUG:|Oops|general protection|kernel BUG)' "$work/console" ||
    give_up 123 "the kernel logged a warning"
exit "$(cat "$work/status")"
