#!/usr/bin/env bash
# Prints user/subjects/hypervisor_names.inc from the headers of a Linux source tree.
set -euo pipefail

kernel=${1:?usage: $0 LINUX_SOURCE > user/subjects/hypervisor_names.inc}

# table NAME HEADER MACRO_PREFIX
table() {
    echo "constexpr std::string_view k$1 ="
    sed -En "s/^#define[[:space:]]+$3([A-Za-z0-9_]+)[[:space:]]+(0x[0-9a-f]{1,4}|[0-9]+)([[:space:]].*)?\$/\\2 \\1/p" \
        "$kernel/$2" | while read -r number name; do echo "$((number)):${name,,}"; done |
        xargs | fold -s -w 92 | sed 's/ *$/ "/; s/^/    "/; $s/$/;/'
}

echo "// Made by tools/gen-hypervisor-names.sh from the numbers and names in Linux's headers."
table IntelExits arch/x86/include/uapi/asm/vmx.h EXIT_REASON_
table AmdExits arch/x86/include/uapi/asm/svm.h SVM_EXIT_
table KvmHypercalls include/uapi/linux/kvm_para.h KVM_HC_
table HyperVHypercalls include/asm-generic/hyperv-tlfs.h HVCALL_
table XenHypercalls include/xen/interface/xen.h __HYPERVISOR_
