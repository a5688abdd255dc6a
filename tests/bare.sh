#!/usr/bin/env bash
# Boots a guest that holds only busybox and the static systoll, and checks exact counts in it.
# usage: tests/bare.sh PROGRAM 6.1|6.12|ARM64-FOLDER
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/root/{bin,dev,proc,sys,var/tmp}
cp "$1" "$work/root/bin/systoll"
if [ -d "$2" ]; then
    cp "$2/bin/busybox" "$work/root/bin"
    abi=arm64 qemu=(qemu-system-aarch64 -M virt -cpu cortex-a72 -kernel "$2"/boot/vmlinuz-*)
    append=console=ttyAMA0
else
    cp /bin/busybox "$work/root/bin"
    abi=x86_64 qemu=(qemu-system-x86_64 -cpu max -kernel "$("$(dirname "$0")/../tools/guest/fetch-kernel.sh" "$2")/vmlinux")
    append="console=ttyS0 tsc=reliable no_timer_check"
fi

cat >"$work/root/init" <<'END'
#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t devtmpfs dev /dev; mount -t proc proc /proc; mount -t sysfs sys /sys
uname -rm
systoll stat --json --stacks -e write -- dd if=/dev/zero of=/dev/null bs=1 count=12345 2>&1 | tail -1
systoll gen meta --ops 400 --directory /var/tmp --budget 100% | grep Self-check
poweroff -f
END
chmod +x "$work/root/init"
(cd "$work/root" && find . | cpio --quiet -o -H newc -R 0:0) >"$work/initrd"
timeout 600 "${qemu[@]}" -accel tcg -m 512 -nodefaults -display none -nic none -no-reboot \
    -serial "file:$work/console" -initrd "$work/initrd" -append "$append quiet panic=-1"

# shellcheck disable=SC2016 # a jq program
exact='.lost.total == 0 and .cache != null and (.stacks.callers | length) > 0 and
    (.syscalls[0] | .name == "write" and .abi == $abi and .calls == 12346 and .bytes > 12345)'
if grep -a '^{"schema"' "$work/console" | jq -es --arg abi "$abi" ".[0] | $exact" >/dev/null &&
    grep -aq 'the counts agree' "$work/console" && ! grep -aEq 'WARNING: CPU|BUG:' "$work/console"; then
    echo "static binary: exact counts on $(grep -aEm1 '^[0-9]+\.[0-9]+' "$work/console")"
else
    cat "$work/console" && exit 1
fi
