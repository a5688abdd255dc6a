// The floor: what every process on the host pays while anything is attached to both tracepoints.
#include <linux/types.h>

#include <bpf/bpf_helpers.h>

SEC("tp_btf/sys_enter")
int empty_enter(void) {
    return 0;
}

SEC("tp_btf/sys_exit")
int empty_exit(void) {
    return 0;
}

// Likewise for a read through io_uring. Kernels before 6.4 have no such tracepoint.
SEC("?tp_btf/io_uring_submit_req")
int empty_submit(void) {
    return 0;
}

SEC("?tp_btf/io_uring_complete")
int empty_complete(void) {
    return 0;
}

// The least that timing a call can take. They store nothing, so CPUs share no memory.
SEC("tp_btf/sys_enter")
int clock_enter(void) {
    bpf_ktime_get_ns();
    return 0;
}

SEC("tp_btf/sys_exit")
int clock_exit(void) {
    bpf_ktime_get_ns();
    return 0;
}

// The kernel loads tracing programs only under a GPL-compatible licence.
char LICENSE[] SEC("license") = "Dual MIT/GPL";
