// A poll that times out, or has not ended, has no next call to explain it. It is held up if a
// request that the thread has sent over TCP is still unanswered.
#pragma once

#include "sleepers.bpf.h"

enum { SEARCHED_DESCRIPTORS = 64 };

// NO_RULE unless the file is such a connection. The kernel's times are in ticks, so within one tick
// only the thread's last call, or data that has no ACK yet, tells which came first.
__noinline __u32 rule_of_unanswered(__u64 address, bool wrote_last) {
    struct file *file = (struct file *)address;
    struct socket *socket = socket_of(file, PEEK(file, f_inode));
    struct sock *sk = socket ? PEEK(socket, sk) : NULL;
    if (!sk || PEEK(sk, sk_protocol) != IPPROTO_TCP || PEEK(sk, sk_type) != SOCK_STREAM ||
        is_listener_or_accepted(sk, PEEK((struct inet_sock *)sk, inet_sport)))
        return NO_RULE;
    const __u32 state = PEEK((struct sock_common *)sk, skc_state);
    if (state != TCP_ESTABLISHED)
        return state == TCP_SYN_SENT ? RULE_CONNECTING : NO_RULE;
    struct tcp_sock *tcp = (struct tcp_sock *)sk;
    const __u32 sent = PEEK(tcp, data_segs_out);
    const __u32 received = PEEK(tcp, data_segs_in);
    if (!sent || is_one_way(sent, received))
        return NO_RULE;
    const __s32 ticks =
        (__s32)(PEEK(tcp, lsndtime) - PEEK((struct inet_connection_sock *)sk, icsk_ack.lrcvtime));
    const bool is_unacknowledged = PEEK(tcp, snd_una) != PEEK(tcp, write_seq);
    return !received || ticks > 0 || (ticks == 0 && (wrote_last || is_unacknowledged)) ? RULE_REPLY
                                                                                       : NO_RULE;
}

// Returns whether it has set the note's rule and object.
__noinline int note_unanswered(struct wait_note *note, __u64 address, bool wrote_last,
                               __u32 scratch_id) {
    const __u32 rule = address ? rule_of_unanswered(address, wrote_last) : NO_RULE;
    if (!rule || !note)
        return false;
    note->rule = rule;
    note->object = settings.objects
                       ? identify_socket((__u64)PEEK((struct file *)address, private_data),
                                         scratch_id, 0, 0, false)
                       : OBJECT_NONE;
    return true;
}

static __always_inline bool awaits_own_request(struct wait_note *note,
                                               const struct thread_slot *thread,
                                               struct task_struct *task,
                                               enum scratch_id scratch_id) {
    return thread->asked_fd &&
           note_unanswered(note, (__u64)file_of_task(task, thread->asked_fd),
                           thread->last_exchange == CLASS_WRITE && !is_between_windows(),
                           scratch_id);
}

// Whether the epoll instance is the last to which the file was added.
__noinline int is_polled_by(__u64 file, __u64 instance) {
    if (!bpf_core_type_exists(struct epitem))
        return false;
    char *link = (char *)PEEK(PEEK((struct file *)file, f_ep), first);
    struct epitem *item = (struct epitem *)(link - bpf_core_field_offset(struct epitem, fllink));
    return link && PEEK(item, ep) == PEEK((struct file *)instance, private_data);
}

// Of no meaning unless the file is a TCP socket.
__noinline int has_sent_since(__u64 file, __u64 since_ns) {
    struct socket *socket = PEEK((struct file *)file, private_data);
    return PEEK((struct tcp_sock *)PEEK(socket, sk), first_tx_mstamp) * 1000 >= since_ns;
}

// For a request that was not seen. With no epoll instance, any of the files will do.
__noinline int find_unanswered(struct wait_note *note, __u64 files, __u32 count, __u64 instance,
                               __u64 since_ns) {
    for (__u64 fd = 0; fd < SEARCHED_DESCRIPTORS && fd < count; fd++) {
        const __u64 file = peek((__u64 *)files + fd);
        if (file && (!instance || is_polled_by(file, instance)) && has_sent_since(file, since_ns) &&
            note_unanswered(note, file, false, SCRATCH_CENSUS))
            return true;
    }
    return false;
}
