// Counts the targets' interrupts and, inside a hardware-assisted guest, events that usually exit.
#define PROBE_GROUP GROUP_TRAPS
#include "charge.bpf.h"
#include "trap_abi.h"

enum {
    MSR_TSC_DEADLINE = 0x6e0,
    MSR_X2APIC_COMMAND = 0x830,
    MSR_X2APIC_TIMER_COUNT = 0x838,
    TLB_REMOTE_SEND_IPI = 4,
};

// Interrupts can be frequent, so this reads no clock and hands out no slot.
__noinline int count_interrupt(void) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct cpu_counters *counters = entry(&cpu_counters, 0);
    if (!counters || is_paused(PROBE_GROUP))
        return 0;
    spend(PROBE_GROUP, control.costs.dispatch_ns);
    const __u32 id = is_target(task) ? known_thread_id(task) : 0;
    struct thread_slot *thread = entry(&threads, id);
    if (!id || !thread) {
        __sync_fetch_and_add(&counters->bystander_probe_ns, control.costs.dispatch_ns);
        return 0;
    }
    thread->usage[USAGE_INTERRUPTS]++;
    thread->usage[USAGE_EVENT_PROBE_NS] += control.costs.dispatch_ns;
    thread->in_flight.nested_probe_ns += control.costs.dispatch_ns;
    return 0;
}

// User space loads those that this kernel has, by their names.
#define COUNT_INTERRUPT(tracepoint) \
    SEC("tp_btf/" #tracepoint)      \
    int tracepoint(void) {          \
        return count_interrupt();   \
    }

COUNT_INTERRUPT(irq_handler_entry)
COUNT_INTERRUPT(local_timer_entry)
COUNT_INTERRUPT(reschedule_entry)
COUNT_INTERRUPT(call_function_entry)
COUNT_INTERRUPT(call_function_single_entry)

__noinline int count_proxy(__u32 proxy) {
    struct actor actor = {};
    identify_actor(&actor);
    count_event(&actor, ROW_PROXY, proxy, 0);
    finish_probe(&actor);
    return 0;
}

SEC("tp_btf/write_msr")
int write_msr(__u64 *ctx) {
    const __u32 msr = ctx[0];
    if (msr == MSR_TSC_DEADLINE || msr == MSR_X2APIC_TIMER_COUNT)
        return count_proxy(PROXY_TIMER_WRITE);
    return msr == MSR_X2APIC_COMMAND ? count_proxy(PROXY_IPI_WRITE) : spend_dispatch(PROBE_GROUP);
}

SEC("tp_btf/tlb_flush")
int tlb_flush(__u64 *ctx) {
    return (int)ctx[0] == TLB_REMOTE_SEND_IPI ? count_proxy(PROXY_REMOTE_TLB_FLUSH)
                                              : spend_dispatch(PROBE_GROUP);
}
