// What the probes and user space share about KVM.
#pragma once

#include "hypervisor_abi.h"

// Offsets within the records of KVM's tracepoints, from their formats in tracefs.
struct kvm_fields {
    __u32 exit_reason;
    __u32 exit_isa;
    __u32 exit_vcpu;
    __u32 kvm_number;
    __u32 hyperv_code;
    __u32 xen_number;
};
