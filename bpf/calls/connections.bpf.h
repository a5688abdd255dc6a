// Counts the targets' TCP connections while the syscall probes count only in windows.
//
// No tracepoint is in `accept`. So the connections that arrive at a listener are added up, and go
// to the next process that closes one of them.
#pragma once

#include "time_rows.bpf.h"

// Arrivals that wait longer than this for a close would be counted in the wrong interval.
enum { LISTENERS = 1024, OLDEST_ARRIVAL_NS = 1000000000 };

struct arrivals {
    __u64 count;
    __u64 first_ns;
    __u64 undated;  // earlier ones
};

KEYED_MAP(arrivals, BPF_MAP_TYPE_LRU_HASH, __u64, struct arrivals, LISTENERS);

static __always_inline __u64 listener_key(struct sock *sk) {
    struct sock_common *common = (struct sock_common *)sk;
    return mix(mix((__u64)PEEK(common, skc_net.net), PEEK(common, skc_rcv_saddr)),
               PEEK((struct inet_sock *)sk, inet_sport));
}

static __always_inline void note_arrival(__u64 key) {
    const struct arrivals first = {1, bpf_ktime_get_ns(), 0};
    struct arrivals *known = bpf_map_lookup_elem(&arrivals, &key);
    if (!known)
        bpf_map_update_elem(&arrivals, &key, &first, BPF_NOEXIST);
    else if (!known->count || first.first_ns - known->first_ns > OLDEST_ARRIVAL_NS)
        *known = (struct arrivals){1, first.first_ns, known->undated + known->count};
    else
        __sync_fetch_and_add(&known->count, 1);
}

static __always_inline void claim_arrivals(__u64 key, struct task_struct *task) {
    struct arrivals *known = bpf_map_lookup_elem(&arrivals, &key);
    const __u64 count = known ? __sync_lock_test_and_set(&known->count, 0) : 0;
    // A ring accepts with no call.
    if (!known || !count || task->io_uring)
        return;
    const __u64 now_ns = bpf_ktime_get_ns();
    const __u64 undated = __sync_lock_test_and_set(&known->undated, 0);
    if (now_ns - known->first_ns > OLDEST_ARRIVAL_NS)
        return;
    // A server that forks for each connection leaves the closing to its child.
    struct task_struct *server = task->group_leader;
    const bool ends_soon =
        task->flags & PF_EXITING || now_ns - server->start_time < OLDEST_ARRIVAL_NS;
    if (server->start_time > known->first_ns || (server->flags & PF_FORKNOEXEC && ends_soon))
        server = server->real_parent->group_leader;
    const __u32 id = is_target(server) ? known_thread_id(server) : 0;
    struct row *row = id ? time_row(id, settings.accepts) : NULL;
    if (!row)
        return;
    __sync_fetch_and_add(&row->sums[TIME_UNDATED_CALLS], undated);
    __sync_fetch_and_add(&row->sums[TIME_CALLS], count);
}

static __always_inline void count_connect(struct task_struct *task) {
    const __u32 call = call_in_registers(task);
    __u32 id = 0;
    if (is_target(task) && class_of(call) == CLASS_CONNECT && current_thread(task, &id))
        add_to_time_row(id, call, TIME_CALLS, 1);
}

// Only a task's own call leads to the last three of these states.
SEC("tp_btf/inet_sock_set_state")
int on_connection(__u64 *ctx) {
    const __u64 start_ns = begin_run();
    const __u32 state = ctx[2];
    const bool arrives = (__u32)ctx[1] == TCP_SYN_RECV && state == TCP_ESTABLISHED;
    if (!is_estimating() ||
        !(arrives || state == TCP_SYN_SENT || state == TCP_FIN_WAIT1 || state == TCP_LAST_ACK))
        return end_run(GROUP_CONNECTIONS, start_ns);
    struct sock *sk = (struct sock *)address_of((void *)ctx[0]);
    if (PEEK(sk, sk_protocol) != IPPROTO_TCP)
        return end_run(GROUP_CONNECTIONS, start_ns);
    if (arrives)
        note_arrival(listener_key(sk));
    else if (state == TCP_SYN_SENT)
        count_connect(bpf_get_current_task_btf());
    else
        claim_arrivals(listener_key(sk), bpf_get_current_task_btf());
    return end_run(GROUP_CONNECTIONS, start_ns);
}
