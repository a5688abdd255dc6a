// Counts and times the exits of the targets' virtual CPUs, and counts their hypercalls.
//
// These are classic tracepoints: the raw ones give the exit reason only through vendor structures
// in a module's BTF. Each returns 1, since 0 would hide the event from every other perf user.
#define PROBE_GROUP GROUP_TRAPS
#include "charge.bpf.h"
#include "kvm_abi.h"

const volatile struct kvm_fields fields;

static __always_inline __u32 field_at(void *record, __u32 offset) {
    __u32 value = 0;
    bpf_probe_read_kernel(&value, sizeof(value), record + offset);
    return value;
}

SEC("tracepoint")
int on_exit(void *record) {
    struct actor actor = {};
    identify_actor(&actor);
    // VMX keeps flags in the upper half of the reason.
    const __u32 reason = (__u16)field_at(record, fields.exit_reason);
    const __u32 vendor =
        field_at(record, fields.exit_isa) == 1 ? NAMES_INTEL_EXITS : NAMES_AMD_EXITS;
    actor.call = field_at(record, fields.exit_vcpu);
    const __u32 id = count_event(&actor, ROW_KVM_EXIT, make_named(vendor, reason), 0);
    struct thread_slot *thread = entry(&threads, actor.thread_id);
    finish_probe(&actor);
    if (id && actor.thread_id && thread) {
        thread->exit_row = id;
        thread->exit_ns = bpf_ktime_get_ns();
    }
    return 1;
}

SEC("tracepoint")
int on_entry(void) {
    struct actor actor = {};
    identify_actor(&actor);
    struct thread_slot *thread = entry(&threads, actor.thread_id);
    if (actor.thread_id && thread && thread->exit_row) {
        if (has_counted_since(PROBE_GROUP, thread->exit_ns))
            add_duration(thread->exit_row, actor.probe_start_ns - thread->exit_ns);
        thread->exit_row = 0;
    }
    finish_probe(&actor);
    return 1;
}

__noinline int count_hypercall(__u32 names, __u32 number) {
    struct actor actor = {};
    identify_actor(&actor);
    actor.call = CALL_NONE;
    // The guest chooses the number, and must not be able to fill the tables with it.
    count_event(&actor, ROW_KVM_HYPERCALL,
                make_named(names, number < NAMED_LIMIT ? number : NAMED_LIMIT), 0);
    finish_probe(&actor);
    return 0;
}

SEC("tracepoint")
int on_hypercall(void *record) {
    count_hypercall(NAMES_KVM_HYPERCALLS, field_at(record, fields.kvm_number));
    return 1;
}

SEC("tracepoint")
int on_hyperv_hypercall(void *record) {
    count_hypercall(NAMES_HYPERV_HYPERCALLS, (__u16)field_at(record, fields.hyperv_code));
    return 1;
}

SEC("tracepoint")
int on_xen_hypercall(void *record) {
    count_hypercall(NAMES_XEN_HYPERCALLS, field_at(record, fields.xen_number));
    return 1;
}
