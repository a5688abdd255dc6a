// The rules that need only a task's state, its call and its descriptor. wait_rule_list.h explains
// them.
#pragma once

#include "descriptors.bpf.h"
#include "wait_counts.bpf.h"

// A slow peer's reply can follow other events, so the request may be older than the last wait.
enum { REQUEST_SLACK_NS = 10000000 };

// A delayed ACK takes 40 ms or more, and shows in the smoothed round trip.
enum { TCP_NAGLE_OFF = 1, DELAYED_ROUND_TRIP_US = 8000, SHORTEST_STALL_NS = 20000000 };
// With more in flight it is an upload, which queues for other reasons.
enum { MOST_PACKETS_OF_A_MESSAGE = 10 };

static __always_inline struct pt_regs *registers_of(struct task_struct *task) {
    return (struct pt_regs *)bpf_task_pt_regs(task);
}

// The first file on the ready list of an epoll instance, or 0. The list is empty during a sleep.
static __always_inline __u64 first_ready_file(struct task_struct *task, __u32 fd) {
    struct file *instance = bpf_core_type_exists(struct epitem) ? file_of_task(task, fd) : NULL;
    if (!instance)
        return 0;
    struct list_head *ready = &((struct eventpoll *)PEEK(instance, private_data))->rdllist;
    char *first = (char *)PEEK(ready, next);
    if (first == (char *)ready)
        return 0;
    return (__u64)PEEK((struct epitem *)(first - bpf_core_field_offset(struct epitem, rdllink)),
                       ffd.file);
}

static __always_inline bool is_on_filesystem(struct task_struct *task, __u32 call, __u32 class) {
    if (!takes_descriptor(class))
        return class == CLASS_FILESYSTEM;
    struct file *file = file_of_task(task, saved_argument(registers_of(task), call, 0));
    struct inode *inode = PEEK(file, f_inode);
    const __u32 type = PEEK(inode, i_mode) & S_IFMT;
    return type == S_IFREG || type == S_IFDIR || type == S_IFBLK;
}

// The probes on contention may have been detached since they marked it.
static __always_inline bool awaits_kernel_lock(const struct thread_waits *waits) {
    return waits->kernel_lock && has_counted_since(GROUP_TRAPS, waits->kernel_lock_ns);
}

// For a task that is asleep. NO_RULE if the sleep is one that its call offers.
static __always_inline __u32 rule_of_state(struct task_struct *task,
                                           const struct thread_waits *waits, __u32 call) {
    const __u32 state = task->__state;
    const __u32 class = class_of(call);
    if (state & TASK_STOPPED)
        return RULE_STOPPED;
    if (is_short_of_memory(task))
        return RULE_RECLAIM;
    // A ring says that it waits for I/O even when that is a quiet socket's.
    if (BPF_CORE_READ_BITFIELD(task, in_iowait) && class != CLASS_RING)
        return RULE_IO;
    if (awaits_kernel_lock(waits))
        return RULE_KERNEL_LOCK;
    if ((state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) != TASK_UNINTERRUPTIBLE)
        return call != CALL_NONE ? NO_RULE : is_worker(task) ? RULE_PARKED : RULE_OTHER;
    if (class == CLASS_FORK)
        return RULE_CHILD;  // of vfork
    return is_on_filesystem(task, call, class) ? RULE_FILESYSTEM : RULE_KERNEL;
}

// What a rule about a descriptor goes by.
struct exchange {
    __u8 class;
    __u8 last_class;  // of the thread's last exchange
    __u16 facts;      // of the wake-up
    __u32 is_after_poll;
    __u64 end_ns;
    __u64 wait_ns;
};

static __always_inline __u64 earliest_request_ns(const struct exchange *exchange) {
    return less_by(exchange->end_ns, 2 * exchange->wait_ns + REQUEST_SLACK_NS);
}

// What the thread wrote before it slept left only in the second half of its wait, or has yet to.
static __always_inline bool was_held_back(struct tcp_sock *tcp, const struct exchange *exchange) {
    if (exchange->last_class != CLASS_WRITE ||
        (__u64)PEEK(tcp, srtt_us) / 8 < (__u64)PEEK(tcp, rtt_min.s[0].v) + DELAYED_ROUND_TRIP_US ||
        PEEK_BITS(tcp, nonagle) & TCP_NAGLE_OFF ||
        PEEK(tcp, max_packets_out) > MOST_PACKETS_OF_A_MESSAGE)
        return false;
    const __u32 unsent = PEEK(tcp, write_seq) - PEEK(tcp, snd_nxt);
    const __u64 half_ns = exchange->wait_ns / 2;
    return unsent ? unsent < PEEK(tcp, mss_cache)
                  : PEEK(tcp, first_tx_mstamp) * 1000 - (exchange->end_ns - half_ns) <= half_ns;
}

static __always_inline bool has_asked(const struct exchange *exchange) {
    return exchange->last_class == CLASS_WRITE || exchange->last_class == CLASS_FORK;
}

// Both ends of a conversation write and then read. The parent is taken to be the client.
static __always_inline __u32 rule_of_pipe(const struct exchange *exchange) {
    if (exchange->class == CLASS_WRITE)
        return RULE_PIPE_FULL;
    if (exchange->facts & WAKER_IS_CHILD && has_asked(exchange))
        return RULE_CHILD_REPLY;
    return exchange->facts & WAKER_IS_PARENT ? RULE_PARKED : RULE_PIPE;
}

static __always_inline __u32 rule_of_socket(struct sock *sk, const struct exchange *exchange) {
    struct socket_facts facts = {.family = PEEK((struct sock_common *)sk, skc_family),
                                 .type = PEEK(sk, sk_type)};
    const bool is_ip = facts.family == AF_INET || facts.family == AF_INET6;
    if (exchange->is_after_poll && is_ip != !!(exchange->facts & WAKER_IN_SOFTIRQ))
        return NO_RULE;
    if (exchange->class == CLASS_ACCEPT)
        return RULE_REQUEST;
    if (exchange->class == CLASS_CONNECT || exchange->class == CLASS_SOCKET_STATUS)
        return RULE_CONNECTING;
    if (is_ip)
        describe_ip_socket(&facts, sk);
    else if (facts.family == AF_UNIX && bpf_core_type_exists(struct unix_sock))
        unix_address_of(sk, &facts);
    else
        return RULE_INPUT;
    if (facts.side == SIDE_PAIR)
        return rule_of_pipe(exchange);
    if (exchange->class == CLASS_WRITE)
        return exchange->is_after_poll && facts.side == SIDE_LOCAL ? NO_RULE : RULE_SOCKET_FULL;
    const bool is_tcp = is_ip && PEEK(sk, sk_protocol) == IPPROTO_TCP;
    if (is_tcp && was_held_back((struct tcp_sock *)sk, exchange))
        return RULE_NAGLE;
    if (facts.side == SIDE_LOCAL)
        return RULE_REQUEST;
    if (is_tcp)
        return PEEK((struct tcp_sock *)sk, first_tx_mstamp) * 1000 >= earliest_request_ns(exchange)
                   ? RULE_REPLY
                   : RULE_SOCKET;
    return has_asked(exchange) ? RULE_REPLY : RULE_SOCKET;
}

// After a poll, NO_RULE says that this descriptor is not the one that ended it.
__noinline __u32 rule_of_descriptor(__u64 address, const struct exchange *exchange) {
    struct file *file = (struct file *)address;
    if (!exchange)
        return NO_RULE;
    struct inode *inode = PEEK(file, f_inode);
    const __u32 type = PEEK(inode, i_mode) & S_IFMT;
    if (type == S_IFSOCK) {
        struct socket *socket = PEEK(file, private_data);
        return rule_of_socket(PEEK(socket, sk), exchange);
    }
    if (exchange->is_after_poll &&
        (exchange->class != CLASS_READ || exchange->facts & WAKER_IN_SOFTIRQ || type == S_IFREG))
        return NO_RULE;
    if (type == S_IFIFO || exchange->class == CLASS_WRITE)
        return type == S_IFREG ? RULE_OTHER : rule_of_pipe(exchange);
    // A terminal, or an eventfd and its like. A file that is slow in this way is FUSE's or /proc's.
    return type == S_IFREG ? RULE_OTHER : RULE_INPUT;
}

static __always_inline bool is_exchange(__u32 class) {
    return class >= CLASS_ACCEPT && class != CLASS_FORK;
}

// Asynchronous I/O can end these waits, and a read of an eventfd.
static __always_inline bool awaits_completions(__u32 class) {
    return is_poll(class) || class == CLASS_RING;
}

static __always_inline bool is_woken_by_timer(const struct wait_note *note) {
    return note->waker.kind == WAKER_INTERRUPT && !(note->waker.facts & WAKER_IN_SOFTIRQ);
}

static __always_inline void describe_completion(struct wait_note *note) {
    note->rule = RULE_ASYNC_IO;
    note->object = OBJECT_NONE;
}

// For the calls that need no more evidence than their class.
static __always_inline __u32 rule_of_class(__u32 class, bool began_before_trace) {
    switch (class) {
        case CLASS_SLEEP:
            return RULE_TIMER;
        case CLASS_FILE_LOCK:
            return RULE_FILE_LOCK;
        case CLASS_AWAIT_CHILD:
            return began_before_trace ? RULE_OLD_CHILD : RULE_CHILD;
        case CLASS_AWAIT_SIGNAL:
            return RULE_SIGNAL;
        case CLASS_AWAIT_MESSAGE:
            return RULE_PARKED;
        default:
            return RULE_OTHER;
    }
}
