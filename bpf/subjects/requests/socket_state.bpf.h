// Reads from a socket what pairing needs, and says whose it is.
//
// TCP keeps the times of its last packets in each direction, so one probe on reads sees both the
// arrival of a request and the end of the reply before it.
#pragma once

#include "event_log.bpf.h"
#include "sockets.bpf.h"

enum {
    // Half of the shortest delay of an acknowledgement.
    EARLIEST_TIMER_NS = 20000000,
    EARLIEST_KEEPALIVE_NS = 1000000000,
};

const volatile __u32 tick_ns;

// Until then user space wants to hear of a socket at once.
__u32 has_listeners OWN;

enum reporter {
    BY_TCP_READ,
    BY_TCP_WRITE,
    BY_CLOSE,
    BY_UNIX_READ,
    BY_UNIX_WRITE,
    BY_SWEEP,
    REPORTERS
};

KEYED_MAP(report_buffers, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct socket_report, REPORTERS);
ARRAY_MAP(reported_sockets, struct reported_sockets, 1, BPF_F_MMAPABLE);

static __always_inline __u32 state_of(const void *sk) {
    return ((struct sock_common *)sk)->skc_state;
}

static __always_inline bool can_reply(__u32 state) {
    return state == TCP_ESTABLISHED || state == TCP_CLOSE_WAIT;
}

static __always_inline __u64 tcp_id_of(const void *sk, __u64 address) {
    return mix(mix(0, address), ((struct sock_common *)sk)->skc_hash);
}

static __always_inline __u64 inode_id_of(struct sock *sk) {
    return mix(mix(0, (__u64)sk->sk_socket->file->f_inode->i_ino), AF_UNIX);
}

static __always_inline __u64 ticks_ago_ns(__u32 ticks) {
    return clamp_to((__s32)((__u32)bpf_jiffies64() - ticks), ~0U) * tick_ns;
}

// A plain load, where the verifier knows that it is a TCP socket.
#define READ(pointer, field) (is_typed ? (pointer)->field : PEEK(pointer, field))

// The precise time is that of any packet or timer, so a delayed acknowledgement overwrites it. Then
// the time in ticks has to do.
static __always_inline __u64 arrival_of(struct tcp_sock *tcp, __u64 now_ns, bool is_typed) {
    const __u64 precise_ns = READ(tcp, tcp_mstamp) * 1000;
    const __u64 coarse_ns =
        less_by(now_ns, ticks_ago_ns(READ((struct inet_connection_sock *)tcp, icsk_ack.lrcvtime)));
    return precise_ns > coarse_ns + EARLIEST_TIMER_NS ? coarse_ns : precise_ns;
}

static __always_inline void read_tcp_state(struct logged_event *event, struct tcp_sock *tcp,
                                           __u32 state, bool is_typed) {
    const bool has_unacked = READ(tcp, snd_una) != READ(tcp, write_seq);
    const bool has_unread =
        (__s32)(READ(tcp, rcv_nxt) - READ(tcp, copied_seq)) > (state == TCP_CLOSE_WAIT);
    event->time_ns = bpf_ktime_get_ns();
    event->flags = (has_unread ? SOCKET_HAS_UNREAD : 0) | (has_unacked ? SOCKET_HAS_UNACKED : 0);
    event->socket.arrived_ns = arrival_of(tcp, event->time_ns, is_typed);
    // An acknowledgement leaves there the time at which its data was last sent.
    event->socket.sent_ns =
        has_unacked ? READ(tcp, tcp_wstamp_ns) : READ(tcp, first_tx_mstamp) * 1000;
    event->socket.written_bytes = READ(tcp, write_seq);
    event->socket.read_bytes = READ(tcp, copied_seq);
    event->socket.segments = READ(tcp, data_segs_in);
    event->socket.retransmits = READ(tcp, total_retrans);
    event->socket.needless_retransmits = READ(tcp, dsack_dups);
}

// Within one tick the order shows in snd_wl1, the place in the peer's stream at which it last
// acknowledged something. An answer to a keepalive moves that too.
static __always_inline __u32 last_direction_of(struct tcp_sock *tcp) {
    const __u32 received = PEEK((struct inet_connection_sock *)tcp, icsk_ack.lrcvtime);
    const __s32 ticks = (__s32)(received - PEEK(tcp, lsndtime));
    if (!PEEK(tcp, data_segs_in) || !PEEK(tcp, data_segs_out))
        return PEEK(tcp, data_segs_in)    ? SOCKET_RECEIVED_LAST
               : PEEK(tcp, data_segs_out) ? SOCKET_SENT_LAST
                                          : 0;
    if (ticks || PEEK(tcp, snd_una) != PEEK(tcp, write_seq))
        return ticks > 0 ? SOCKET_RECEIVED_LAST : SOCKET_SENT_LAST;
    if (state_of(tcp) != TCP_ESTABLISHED)
        return 0;
    if (PEEK(tcp, snd_wl1) != PEEK(tcp, rcv_nxt))
        return SOCKET_RECEIVED_LAST;
    return (__u64)(PEEK(tcp, rcv_tstamp) - received) * tick_ns < EARLIEST_KEEPALIVE_NS / 2
               ? SOCKET_SENT_LAST
               : 0;
}

// Since Linux 6.18 a UDP socket has counters of its own.
static __always_inline __u32 drops_of(struct sock *sk) {
    struct numa_drop_counters *more =
        bpf_core_field_exists(sk->sk_drop_counters) ? PEEK(sk, sk_drop_counters) : NULL;
    return PEEK(sk, sk_drops.counter) +
           (more ? PEEK(more, drops0.counter) + PEEK(more, drops1.counter) : 0);
}

static __always_inline void read_listener(struct socket_report *report, struct sock *sk) {
    report->backlog = PEEK(sk, sk_max_ack_backlog);
    if (report->name.socket.family == AF_UNIX) {
        report->waiting = PEEK(sk, sk_receive_queue.qlen);
        report->event.socket.arrived_ns = 0;
        return;
    }
    struct request_sock *oldest =
        PEEK((struct inet_connection_sock *)sk, icsk_accept_queue.rskq_accept_head);
    struct inet_connection_sock *child = (struct inet_connection_sock *)PEEK(oldest, sk);
    report->waiting = PEEK(sk, sk_ack_backlog);
    report->drops = drops_of(sk);
    report->event.socket.arrived_ns =
        child ? less_by(report->event.time_ns, ticks_ago_ns(PEEK(child, icsk_ack.lrcvtime))) : 0;
}

// Fills in what follows the report's event, and its owner.
__noinline int describe_socket(__u32 reporter, __u64 address) {
    struct socket_report *report = entry(&report_buffers, reporter);
    struct sock *sk = (struct sock *)address;
    if (!report)
        return 0;
    report->name.kind = MESSAGE_SOCKET;
    report->name.size = report->drops = 0;
    report->name.socket = (struct socket_facts){
        .family = PEEK((struct sock_common *)sk, skc_family), .type = PEEK(sk, sk_type)};
    if (report->name.socket.family != AF_UNIX)
        describe_ip_socket(&report->name.socket, sk);
    else if (bpf_core_type_exists(struct unix_sock))
        describe_unix_socket(&report->name, sk);
    report->is_listening = PEEK((struct sock_common *)sk, skc_state) == TCP_LISTEN;
    if (report->is_listening)
        read_listener(report, sk);
    return 0;
}

static __always_inline void describe_owner(struct socket_report *report, struct task_struct *task) {
    struct task_struct *leader = task->group_leader;
    report->start_ns = leader->start_time;
    report->cgroup_id = task->cgroups->dfl_cgrp->kn->id;
    report->pid = visible_id(leader);
    bpf_probe_read_kernel(report->comm, COMM_SIZE, leader->comm);
}

// For a socket of the running task.
__noinline int report_socket(struct logged_event *event, __u64 address, __u32 reporter) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct socket_report *report = entry(&report_buffers, reporter);
    struct reported_sockets *reported = entry(&reported_sockets, 0);
    if (!event || !report || !reported || is_systoll(task))
        return 0;
    report->event = *event;
    describe_socket(reporter, address);
    describe_owner(report, task);
    __u64 size = offsetof(struct socket_report, name.text) + READ_ONCE(report->name.size);
    barrier_var(size);
    const bool is_urgent =
        (!has_listeners && report->name.socket.side == SIDE_LOCAL) ||
        bpf_ringbuf_query(&socket_reports, BPF_RB_AVAIL_DATA) > REPORT_RING_BYTES / 4;
    if (size > SWEPT_BYTES ||
        bpf_ringbuf_output(&socket_reports, report, size,
                           is_urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
        return 0;
    event->flags |= SOCKET_REPORTED;
    reported->sockets[event->socket.id % REPORTED_SOCKETS].tag = event->socket.id >> 32;
    reported->sockets[event->socket.id % REPORTED_SOCKETS].kernel_pid = task->tgid;
    return 0;
}

// The process that it was last reported for, or 0.
static __always_inline __u32 reported_owner(__u64 id) {
    struct reported_sockets *reported = entry(&reported_sockets, 0);
    return reported && reported->sockets[id % REPORTED_SOCKETS].tag == id >> 32
               ? reported->sockets[id % REPORTED_SOCKETS].kernel_pid
               : 0;
}

static __always_inline void submit_socket_event(const struct run *run, struct logged_event *event,
                                                __u64 address, enum reporter reporter) {
    struct task_struct *task = bpf_get_current_task_btf();
    event->kernel_tid = task->pid;
    if (unlikely(reported_owner(event->socket.id) != (__u32)task->tgid))
        report_socket(event, address, reporter);
    submit_event(run, event);
}
