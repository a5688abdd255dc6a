// Whether a thread has read a request, and has yet to answer it. The probes on requests note the
// socket, and the profile asks as it samples a sleep.
#pragma once

#include "sockets.bpf.h"
#include "wait_abi.h"

// In place of its address: such a socket does not tell which way it was last used.
enum { UNIX_REQUEST = 1, UNIX_REPLY };

// The socket may have been freed, which only makes the answer wrong.
__noinline int has_request_in_hand(__u32 thread_id, __u32 call, bool is_alone) {
    const struct thread_slot *thread = entry(&threads, thread_id);
    if (!thread)
        return false;
    if (!thread->request_socket)
        return is_alone && is_poll(class_of(call)) && thread->last_exchange == CLASS_RECEIVE &&
               !is_between_windows();
    if (thread->request_socket <= UNIX_REPLY)
        return thread->request_socket == UNIX_REQUEST;
    struct tcp_sock *tcp = (struct tcp_sock *)thread->request_socket;
    const __u32 read_end = PEEK(tcp, copied_seq);
    // While the probe on reads is detached, only a lone thread is sure to be the reader.
    if ((read_end != thread->request_end && !is_alone) ||
        PEEK((struct sock_common *)tcp, skc_state) != TCP_ESTABLISHED ||
        is_one_way(PEEK(tcp, data_segs_in), PEEK(tcp, data_segs_out)))
        return false;
    // A reply is unacknowledged at first, and its acknowledgement then moves snd_wl1.
    return PEEK(tcp, snd_una) == PEEK(tcp, write_seq) && PEEK(tcp, snd_wl1) != read_end;
}
