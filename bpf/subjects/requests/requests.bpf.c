// Logs the reads, writes and closes of the targets' stream sockets. No payload is read.
#include "request_in_hand.bpf.h"
#include "socket_state.bpf.h"
#include "timeline.bpf.h"

static __always_inline bool is_tcp(struct sock *sk) {
    return sk->sk_protocol == IPPROTO_TCP && sk->sk_type == SOCK_STREAM;
}

// Through memory, which is the quickest way to make a number of it.
static __always_inline __u64 begin_tcp_event(struct logged_event *event, const void *sk) {
    event->socket.id = (__u64)sk;
    const __u64 address = READ_ONCE(event->socket.id);
    event->socket.id = tcp_id_of(sk, address);
    return address;
}

// It runs each time that data is taken from the receive queue, by whatever call or ring.
SEC("tp_btf/tcp_rcv_space_adjust")
int on_tcp_read(__u64 *ctx) {
    struct run run = start_run();
    struct sock *sk = (struct sock *)ctx[0];
    __u32 id = 0;
    run.thread = running_target(&id);
    struct tcp_sock *tcp = run.thread && can_reply(state_of(sk)) ? bpf_skc_to_tcp_sock(sk) : NULL;
    struct logged_event *event = tcp ? reserve_event(&run) : NULL;
    if (!tcp || !event)
        return finish_run(&run, PROBES_TCP);
    const __u64 address = begin_tcp_event(event, tcp);
    event->kind = LOGGED_READ;
    event->thread = id;
    read_tcp_state(event, tcp, state_of(tcp), true);
    if (sk->sk_max_ack_backlog) {
        run.thread->request_socket = address;
        run.thread->request_end = event->socket.read_bytes;
    }
    submit_socket_event(&run, event, address, BY_TCP_READ);
    return finish_run(&run, PROBES_TCP);
}

// It tells which thread replied. New data that leaves while a task holds the socket is that task's.
SEC("tp_btf/net_dev_queue")
int on_tcp_write(__u64 *ctx) {
    struct run run = start_run();
    struct sock *sk = ((struct sk_buff *)ctx[0])->sk;
    if (!sk || !is_target(bpf_get_current_task_btf()) || !can_reply(state_of(sk)) || !is_tcp(sk) ||
        !sk->sk_lock.owned)
        return finish_run(&run, PROBES_TIMELINE);
    struct tcp_sock *tcp = (struct tcp_sock *)sk;  // the kernel's cast refuses a packet's socket
    const __u32 written = PEEK(tcp, write_seq);
    __u32 id = 0;
    run.thread = written != PEEK(tcp, snd_nxt) ? running_target(&id) : NULL;
    struct logged_event *event = run.thread ? reserve_event(&run) : NULL;
    if (!event)
        return finish_run(&run, PROBES_TIMELINE);
    *event =
        (struct logged_event){.kind = LOGGED_WRITE, .thread = id, .time_ns = bpf_ktime_get_ns()};
    event->socket.written_bytes = written;
    event->socket.read_bytes = PEEK(tcp, copied_seq);
    if (state_of(sk) == TCP_ESTABLISHED && PEEK(tcp, rcv_nxt) != event->socket.read_bytes)
        event->flags = SOCKET_HAS_UNREAD;
    submit_socket_event(&run, event, begin_tcp_event(event, sk), BY_TCP_WRITE);
    return finish_run(&run, PROBES_TIMELINE);
}

// The socket still has its old state. A reset closes it on any task's time.
SEC("tp_btf/inet_sock_set_state")
int on_tcp_close(__u64 *ctx) {
    struct run run = start_run();
    const __u32 old = ctx[1];
    const __u32 state = ctx[2];
    struct tcp_sock *tcp =
        (can_reply(old) || old == TCP_LISTEN) && !can_reply(state) && state != TCP_SYN_RECV
            ? bpf_skc_to_tcp_sock((void *)ctx[0])
            : NULL;
    if (!tcp)
        return finish_run(&run, PROBES_CLOSES);
    const __u64 address = address_of(tcp);
    const __u64 socket = tcp_id_of(tcp, address);
    const bool is_reported = reported_owner(socket);
    __u32 id = 0;
    if (state != TCP_CLOSE || ((struct sock *)tcp)->sk_lock.owned)
        run.thread = running_target(&id);
    struct logged_event *event = is_reported || run.thread ? reserve_event(&run) : NULL;
    if (!event)
        return finish_run(&run, PROBES_CLOSES);
    event->kind = LOGGED_CLOSE;
    event->thread = id;
    event->socket.id = socket;
    event->rtt_us = tcp->srtt_us / 8;
    read_tcp_state(event, tcp, old, true);
    if (run.thread && (!is_reported || old == TCP_LISTEN))
        report_socket(event, address, BY_CLOSE);
    submit_event(&run, event);
    // The next socket may have the same memory and the same ports.
    struct reported_sockets *reported = entry(&reported_sockets, 0);
    if (reported && reported_owner(socket))
        reported->sockets[socket % REPORTED_SOCKETS].tag = 0;
    return finish_run(&run, PROBES_CLOSES);
}

enum { UNIX_ARRIVALS = 4096 };

// When the first of its unread data came, by the hash of a Unix socket's address.
struct unix_arrival {
    __u64 address;
    __u64 time_ns;
};

ARRAY_MAP(unix_arrivals, struct unix_arrival, UNIX_ARRIVALS, 0);

static __always_inline struct unix_arrival *unix_arrival_of(__u64 address) {
    return entry(&unix_arrivals, mix(0, address) % UNIX_ARRIVALS);
}

static __always_inline bool is_unix_stream(struct sock *sk) {
    return ((struct sock_common *)sk)->skc_family == AF_UNIX && sk->sk_type == SOCK_STREAM;
}

// The other end, if it is a Unix connection to an address.
static __always_inline struct sock *unix_peer_of(struct sock *sk) {
    if (!is_unix_stream(sk) || state_of(sk) != TCP_ESTABLISHED)
        return NULL;
    struct unix_sock *local = bpf_skc_to_unix_sock(sk);
    return local && (local->addr || PEEK((struct unix_sock *)local->peer, addr)) ? local->peer
                                                                                 : NULL;
}

static __always_inline void read_unix_state(struct logged_event *event, struct sock *sk,
                                            __u64 address) {
    const struct unix_arrival *arrival = unix_arrival_of(address);
    const bool is_known = arrival && arrival->address == address;
    event->time_ns = bpf_ktime_get_ns();
    event->flags = SOCKET_IS_UNIX | (sk->sk_receive_queue.qlen ? SOCKET_HAS_UNREAD : 0);
    event->rtt_us = 0;
    event->socket = (struct socket_state){
        inode_id_of(sk), is_known ? arrival->time_ns : event->time_ns, .segments = is_known};
}

static __always_inline void log_unix(struct run *run, struct sock *sk, enum logged_kind kind,
                                     enum reporter reporter) {
    __u32 id = 0;
    run->thread = running_target(&id);
    struct logged_event *event = run->thread ? reserve_event(run) : NULL;
    if (!event)
        return;
    const __u64 address = address_of(sk);
    event->kind = kind;
    event->thread = id;
    read_unix_state(event, sk, address);
    // A collector of logs never answers.
    if (PEEK((struct unix_sock *)sk, addr) && (kind == LOGGED_WRITE || run->thread->request_socket))
        run->thread->request_socket = kind == LOGGED_READ ? UNIX_REQUEST : UNIX_REPLY;
    submit_socket_event(run, event, address, reporter);
}

// The sender runs it, before it wakes the reader.
SEC("tp_btf/sk_data_ready")
int on_unix_write(__u64 *ctx) {
    struct run run = start_run();
    struct sock *receiver = (struct sock *)ctx[0];
    struct sock *sender = unix_peer_of(receiver);
    if (!sender)
        return finish_run(&run, PROBES_UNIX);
    const __u64 address = address_of(receiver);
    struct unix_arrival *arrival = unix_arrival_of(address);
    if (arrival && (arrival->address != address || receiver->sk_receive_queue.qlen <= 1))
        *arrival = (struct unix_arrival){address, bpf_ktime_get_ns()};
    log_unix(&run, sender, LOGGED_WRITE, BY_UNIX_WRITE);
    return finish_run(&run, PROBES_UNIX);
}

// No tracepoint is at the close, so it is left to a sweep to find that the socket has gone.
SEC("tp_btf/sock_recv_length")
int on_unix_read(__u64 *ctx) {
    struct run run = start_run();
    struct sock *sk = (struct sock *)ctx[0];
    const int bytes = (int)ctx[1];
    if (bytes <= 0 || !is_target(bpf_get_current_task_btf()) || !unix_peer_of(sk))
        return finish_run(&run, PROBES_UNIX);
    log_unix(&run, sk, LOGGED_READ, BY_UNIX_READ);
    const __u64 address = address_of(sk);
    struct unix_arrival *arrival = unix_arrival_of(address);
    if (arrival && arrival->address == address)
        arrival->address = 0;
    return finish_run(&run, PROBES_UNIX);
}

const volatile __u32 has_unix_probes;

// Reports the targets' stream sockets, and their UDP ones that have dropped anything, in
// SWEPT_BYTES each.
SEC("iter/task_file")
int sweep_sockets(struct bpf_iter__task_file *ctx) {
    struct task_struct *task = ctx->task;
    struct file *file = ctx->file;
    struct socket *socket = task && file && is_target(task) ? bpf_sock_from_file(file) : NULL;
    struct sock *sk = socket ? socket->sk : NULL;
    struct socket_report *report = sk ? entry(&report_buffers, BY_SWEEP) : NULL;
    if (!task || !sk || !report || is_systoll(task))
        return 0;
    const bool is_udp = sk->sk_protocol == IPPROTO_UDP && sk->sk_type == SOCK_DGRAM;
    const __u32 drops = is_udp ? drops_of(sk) : 0;
    if (!drops && !can_reply(state_of(sk)) && state_of(sk) != TCP_LISTEN)
        return 0;
    struct logged_event *event = &report->event;
    const __u64 address = address_of(sk);
    if (is_tcp(sk)) {
        struct tcp_sock *tcp = (struct tcp_sock *)sk;
        event->socket.id = tcp_id_of(sk, address);
        read_tcp_state(event, tcp, state_of(sk), false);
        event->flags |= last_direction_of(tcp) |
                        (!PEEK(tcp, snd_wnd) || !PEEK(tcp, rcv_wnd) ? SOCKET_HAS_ZERO_WINDOW : 0);
        event->rtt_us = PEEK(tcp, srtt_us) / 8;
        report->segments_sent = PEEK(tcp, data_segs_out);
    } else if (has_unix_probes && is_unix_stream(sk)) {
        read_unix_state(event, sk, address);
    } else if (drops) {
        *event = (struct logged_event){.time_ns = bpf_ktime_get_ns(), .socket.id = inode_id_of(sk)};
    } else {
        return 0;
    }
    event->kind = LOGGED_SWEEP;
    event->flags |= SOCKET_REPORTED;
    describe_socket(BY_SWEEP, address);
    if (drops) {
        report->is_listening = true;
        report->drops = drops;
    }
    describe_owner(report, task);
    if (report->name.socket.side == SIDE_LOCAL || report->name.socket.side == SIDE_PEER)
        bpf_seq_write(ctx->meta->seq, report, SWEPT_BYTES);
    return 0;
}
