#!/usr/bin/env bash
# Prints user/core/syscall_names.inc from the tables of a Linux source tree (6.11 or later).
set -euo pipefail

kernel=${1:?usage: $0 LINUX_SOURCE > user/core/syscall_names.inc}

# Calls newer than the 6.12 tree that Debian 12 ships. From 424 on, every ABI uses the same numbers.
newer='463 common setxattrat
464 common getxattrat
465 common listxattrat
466 common removexattrat
467 common open_tree_attr
468 common file_getattr
469 common file_setattr
470 common listns
471 common rseq_slice_yield
472 common fchroot'

# table ABI FILE KINDS [EXTRA_LINES]
table() {
    echo "{CALL_ABI_$1,"
    printf '%s\n%s\n' "$newer" "${4:-}" | cat "$kernel/$2" - |
        awk -v kinds="^($3)\$" '/^[0-9]/ && $2 ~ kinds { print $1 " " $3 }' | sort -n -u |
        tr ' ' : | xargs | fold -s -w 92 | sed 's/ *$/ "/; s/^/ "/'
    echo "},"
}

echo "// Made by tools/gen-syscall-names.sh from the numbers and names in Linux's syscall tables."
table X86_64 arch/x86/entry/syscalls/syscall_64.tbl 'common|64' '336 common uprobe'
table I386 arch/x86/entry/syscalls/syscall_32.tbl 'common|i386'
table X32 arch/x86/entry/syscalls/syscall_64.tbl 'common|x32' '336 common uprobe'
table ARM64 scripts/syscall.tbl 'common|64|renameat|rlimit|memfd_secret'
# Arm's private calls are kept from CALL_NR_ARM_PRIVATE on.
table ARM arch/arm/tools/syscall.tbl 'common|eabi' '1025 eabi breakpoint
1026 eabi cacheflush
1029 eabi set_tls
1030 eabi get_tls'
