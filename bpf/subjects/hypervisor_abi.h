// How the probes of KVM and of Xen refer to an exit or a hypercall.
#pragma once

#include "abi.h"

enum name_table {
    NAMES_INTEL_EXITS,
    NAMES_AMD_EXITS,
    NAMES_KVM_HYPERCALLS,
    NAMES_HYPERV_HYPERCALLS,
    NAMES_XEN_HYPERCALLS,
    NAME_TABLES,
};

enum { NAMED_LIMIT = 0x120 };  // stands for every hypercall number from here up

ABI_INLINE __u32 make_named(__u32 table, __u32 number) {
    return table << 16 | number;
}
