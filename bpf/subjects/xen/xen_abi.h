// What the probes and user space share about Xen.
#pragma once

#include "hypervisor_abi.h"

enum xen_event {
    XEN_BATCH,  // one hypercall; the operations in it are in SUM_AMOUNT and the size cells
    XEN_PTE_WRITE,
    XEN_BATCHED_PTE_WRITE,  // of XEN_PTE_WRITE
    XEN_TLB_FLUSH,
    XEN_DESCRIPTOR_WRITE,
    XEN_EVENTS,
};
