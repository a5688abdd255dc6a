// Counts what a Xen PV guest asks of its hypervisor, by process and cause.
//
// Every tracepoint here fires with preemption off, except xen_mmu_set_pte outside a batch.
//
// Each event is charged to a process and a cause: the syscall in progress, a context switch, or
// otherwise a page fault. The outgoing task pays for a whole switch. A fault within a syscall
// counts as that syscall's. The report divides by the number of switches, faults and calls.
//
// Every count is a lower bound. A guest has no tracepoint for `xen_version` (used to force event
// delivery), `iret`, `set_segment_base`, `sched_op`, `event_channel_op`, `grant_table_op`,
// `vcpu_op`, `set_timer_op`, `physdev_op` or `memory_op`, nor for the bounce of each 64-bit syscall
// through Xen, which shows only in the crossing.
#define PROBE_GROUP GROUP_TRAPS
#include "charge.bpf.h"
#include "xen_abi.h"

enum { HYPERVISOR_MMU_UPDATE = 1, HYPERVISOR_STACK_SWITCH = 3 };

struct multicall_entry {
    unsigned long op;
} __attribute__((preserve_access_index));

// No tracepoint marks the end of a context switch. Its last request is the stack_switch.
enum switch_stage { NOT_SWITCHING, SWITCHING, STACK_SWITCH_QUEUED };

struct xen_cpu {
    struct actor outgoing;  // pays for the whole switch, though `current` changes halfway
    __u32 stage;
    __u32 wrote_pte;  // the last page-table write was of a PTE, and has not joined a batch
};

KEYED_MAP(xen_cpus, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct xen_cpu, 1);

__noinline int count_xen(__u32 kind, __u32 detail, __u64 amount) {
    struct xen_cpu *cpu = entry(&xen_cpus, 0);
    if (!cpu)
        return 0;
    struct actor actor = {};
    identify_actor(&actor);
    const bool switching =
        cpu->stage != NOT_SWITCHING && has_counted_since(PROBE_GROUP, cpu->outgoing.probe_start_ns);
    const struct actor payer = switching ? cpu->outgoing : actor;
    count_event(&payer, kind, detail, amount);
    finish_probe(&actor);
    return 0;
}

SEC("tp_btf/sched_switch")
int on_switch(void) {
    struct xen_cpu *cpu = entry(&xen_cpus, 0);
    if (!cpu)
        return 0;
    struct actor actor = {};
    identify_actor(&actor);
    cpu->outgoing = actor;
    cpu->outgoing.call = CALL_SWITCH;
    cpu->stage = SWITCHING;
    finish_probe(&actor);
    return 0;
}

SEC("tp_btf/xen_mc_entry")
int on_queue(__u64 *ctx) {
    struct xen_cpu *cpu = entry(&xen_cpus, 0);
    const __u32 op = BPF_CORE_READ((struct multicall_entry *)ctx[0], op);
    count_xen(ROW_XEN_OPERATION, op, 0);
    if (cpu && cpu->stage == SWITCHING && op == HYPERVISOR_STACK_SWITCH)
        cpu->stage = STACK_SWITCH_QUEUED;
    return 0;
}

SEC("tp_btf/xen_mc_flush")
int on_flush(__u64 *ctx) {
    struct xen_cpu *cpu = entry(&xen_cpus, 0);
    const __u32 operations = ctx[0];
    // An empty flush is no hypercall.
    if (operations)
        count_xen(ROW_XEN_EVENT, XEN_BATCH, operations);
    if (cpu && cpu->stage == STACK_SWITCH_QUEUED)
        cpu->stage = NOT_SWITCHING;
    return 0;
}

SEC("tp_btf/xen_mmu_set_pte")
int on_pte(void) {
    struct xen_cpu *cpu = entry(&xen_cpus, 0);
    if (cpu)
        cpu->wrote_pte = true;
    return count_xen(ROW_XEN_EVENT, XEN_PTE_WRITE, 0);
}

// A PTE write that is batched comes straight here. One that is not makes a hypercall of its own.
SEC("tp_btf/xen_mc_extend_args")
int on_extend(__u64 *ctx) {
    struct xen_cpu *cpu = entry(&xen_cpus, 0);
    if (!cpu || !cpu->wrote_pte || ctx[0] != HYPERVISOR_MMU_UPDATE)
        return 0;
    cpu->wrote_pte = false;
    return count_xen(ROW_XEN_EVENT, XEN_BATCHED_PTE_WRITE, 0);
}

// The other writes that extend a batch, which must not be taken for the last PTE's.
#define FORGET_PTE_WRITE(tracepoint)               \
    SEC("tp_btf/" #tracepoint)                     \
    int tracepoint(void) {                         \
        struct xen_cpu *cpu = entry(&xen_cpus, 0); \
        if (cpu)                                   \
            cpu->wrote_pte = false;                \
        return 0;                                  \
    }

FORGET_PTE_WRITE(xen_mmu_set_pmd)
FORGET_PTE_WRITE(xen_mmu_set_pud)
FORGET_PTE_WRITE(xen_mmu_set_p4d)
FORGET_PTE_WRITE(xen_mmu_ptep_modify_prot_commit)

#define COUNT_EVENT(tracepoint, event)             \
    SEC("tp_btf/" #tracepoint)                     \
    int tracepoint(void) {                         \
        return count_xen(ROW_XEN_EVENT, event, 0); \
    }

COUNT_EVENT(xen_mmu_flush_tlb_one_user, XEN_TLB_FLUSH)
COUNT_EVENT(xen_mmu_flush_tlb_multi, XEN_TLB_FLUSH)
COUNT_EVENT(xen_cpu_write_gdt_entry, XEN_DESCRIPTOR_WRITE)
COUNT_EVENT(xen_cpu_write_ldt_entry, XEN_DESCRIPTOR_WRITE)
