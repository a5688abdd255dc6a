// Names a socket by the end that many connections share: the listener for those that were accepted,
// and the peer for the rest.
#pragma once

#include "names.bpf.h"

enum { BARE_LISTENERS = 64 };

// By their low bits, the ports of listeners with a backlog of 0 that a target has used.
struct bare_listeners {
    __u16 ports[BARE_LISTENERS];
};

ARRAY_MAP(bare_listeners, struct bare_listeners, 1, 0);

// An accepted socket is a copy of its listener, and so has its backlog. No other has one.
static __always_inline bool is_listener_or_accepted(struct sock *sk, __u16 port) {
    struct bare_listeners *bare = entry(&bare_listeners, 0);
    if (PEEK(sk, sk_max_ack_backlog))
        return true;
    if (!bare || !port)
        return false;
    __u16 *known = &bare->ports[(port >> 8) % BARE_LISTENERS];
    if (PEEK((struct sock_common *)sk, skc_state) == TCP_LISTEN)
        *known = port;
    return *known == port;
}

static __always_inline void read_ip_address(struct socket_facts *facts, struct sock_common *common,
                                            bool of_peer) {
    if (facts->family == AF_INET) {
        facts->address[0] = of_peer ? PEEK(common, skc_daddr) : PEEK(common, skc_rcv_saddr);
    } else if (bpf_core_field_exists(common->skc_v6_daddr)) {
        const __u64 *halves =
            of_peer ? (__u64 *)&common->skc_v6_daddr : (__u64 *)&common->skc_v6_rcv_saddr;
        facts->address[0] = peek(halves);
        facts->address[1] = peek(halves + 1);
    }
}

static __always_inline void describe_ip_socket(struct socket_facts *facts, struct sock *sk) {
    struct sock_common *common = (struct sock_common *)sk;
    const __u16 own_port = PEEK((struct inet_sock *)sk, inet_sport);
    const __u16 peer_port = PEEK(common, skc_dport);
    const bool serves = facts->type != SOCK_DGRAM && is_listener_or_accepted(sk, own_port);
    if (peer_port && !serves) {
        facts->side = SIDE_PEER;
        facts->port = peer_port;
        read_ip_address(facts, common, true);
        return;
    }
    // It has these from its listener too. Without the first, that was bound to every address.
    const __u32 locks = PEEK_BITS(sk, sk_userlocks);
    // A stream that is bound to an address alone is about to connect from it.
    const __u32 naming = SOCK_BINDPORT_LOCK | (facts->type == SOCK_DGRAM ? SOCK_BINDADDR_LOCK : 0);
    if (!serves && !(locks & naming))
        return;
    facts->side = SIDE_LOCAL;
    facts->port = own_port;
    // An MPTCP listener has its address, but leaves the lock to a socket inside it.
    if (locks & SOCK_BINDADDR_LOCK || PEEK(common, skc_state) == TCP_LISTEN)
        read_ip_address(facts, common, false);
}

// An accepted socket shares its listener's address, which the count of references shows.
static __always_inline struct unix_address *unix_address_of(struct sock *sk,
                                                            struct socket_facts *facts) {
    struct unix_sock *peer = (struct unix_sock *)PEEK((struct unix_sock *)sk, peer);
    struct unix_address *ours = PEEK((struct unix_sock *)sk, addr);
    const bool is_shared = ours && PEEK(ours, refcnt.refs.counter) > 1;
    // The peer's memory is in another CPU's cache.
    struct unix_address *theirs = peer && !is_shared ? PEEK(peer, addr) : NULL;
    const bool serves = ours && !theirs;
    struct unix_address *address = serves ? ours : theirs;
    if (address)
        facts->side = serves ? SIDE_LOCAL : SIDE_PEER;
    else
        facts->side = peer ? SIDE_PAIR : SIDE_NONE;
    return address;
}

static __always_inline void describe_unix_socket(struct name_message *message, struct sock *sk) {
    struct unix_address *address = unix_address_of(sk, &message->socket);
    if (!address)
        return;
    __u64 size = PEEK(address, len) - sizeof(__u16);
    barrier_var(size);
    if (size > UNIX_PATH_MAX)
        size = UNIX_PATH_MAX;
    end_text(message, size);
    bpf_probe_read_kernel(
        message->text, size,
        (char *)address + bpf_core_field_offset(struct unix_address, name) + sizeof(__u16));
}

// `given` is the address in the call's arguments, with its size for a Unix one.
static __always_inline void describe_given_peer(struct name_message *message, __u64 given,
                                                __u64 given_size) {
    struct socket_facts *facts = &message->socket;
    __u16 *head = (__u16 *)message->text;
    if (bpf_probe_read_user(head, 2 * sizeof(__u16), (void *)given) ||
        (head[0] == AF_UNIX) != (facts->family == AF_UNIX))
        return;
    const __u16 family = head[0];
    if (family == AF_UNIX) {
        __u64 size = given_size - sizeof(__u16);
        barrier_var(size);
        if (size > UNIX_PATH_MAX || bpf_probe_read_user(message->text, size, (char *)given + 2))
            return;
        end_text(message, size);
    } else if (family == AF_INET || family == AF_INET6) {
        facts->family = family;
        facts->port = head[1];
        facts->address[0] = facts->address[1] = 0;
        if (family == AF_INET)
            bpf_probe_read_user(facts->address, sizeof(__u32), (char *)given + 4);
        else
            bpf_probe_read_user(facts->address, sizeof(facts->address), (char *)given + 8);
    } else {
        return;
    }
    facts->side = SIDE_PEER;
}

// A socket that has a name keeps it, whatever address is given, unless the call `connects`.
__noinline __u64 identify_socket(__u64 address, __u32 scratch_id, __u64 given, __u32 given_size,
                                 bool connects) {
    struct scratch_buffer *scratch = entry(&scratch_buffers, scratch_id);
    if (!scratch)
        return OBJECT_UNNAMED;
    struct name_message *message = &scratch->message;
    struct socket_facts *facts = &message->socket;
    struct sock *sk = PEEK((struct socket *)address, sk);
    message->kind = MESSAGE_SOCKET;
    message->size = 0;
    *facts = (struct socket_facts){.family = PEEK((struct sock_common *)sk, skc_family),
                                   .type = PEEK(sk, sk_type)};
    if (facts->family == AF_INET || facts->family == AF_INET6)
        describe_ip_socket(facts, sk);
    else if (facts->family == AF_UNIX && bpf_core_type_exists(struct unix_sock))
        describe_unix_socket(message, sk);
    if (given && (connects || READ_ONCE(facts->side) == SIDE_NONE))
        describe_given_peer(message, given, given_size);
    const __u64 *words = (const __u64 *)facts;
    const __u64 text_hash = READ_ONCE(message->size) ? hash_block(scratch_id, 0, message->size) : 0;
    const __u64 id = object_id(mix(mix(mix(text_hash, words[0]), words[1]), words[2]));
    return is_named(id) ? id : send_name(scratch_id, id);
}
