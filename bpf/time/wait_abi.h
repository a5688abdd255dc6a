// What the probes and user space share about waits.
//
// The probe on wake-ups notes who ended a sleep, in the sleeper's `thread_waits`. The sleeper's
// return from its call then counts the wait as a use, whose detail is a rule: what the kernel's
// state says of it. A census does that for the waits that are still going on. account/verdicts.h
// judges those that the state leaves open.
#pragma once

#include "abi.h"

// In the order of their usage fields.
enum wait_state { STATE_HELD = 1, STATE_IDLE, STATE_UNKNOWN };

enum wait_cause {
    CAUSE_DISK,
    CAUSE_LOCK,
    CAUSE_NETWORK,
    CAUSE_PROCESS,
    CAUSE_TIMER,
    CAUSE_CPU,
    CAUSE_MEMORY,
    CAUSE_OTHER,
    WAIT_CAUSES,
};

// A rule's number holds its state and cause, so those of a later release can still be added up.
enum wait_rule {
    NO_RULE,
#define RULE(name, state, cause, number, text) \
    RULE_##name = STATE_##state << 12 | CAUSE_##cause << 8 | (number),
#include "wait_rule_list.h"
#undef RULE
};

ABI_INLINE __u32 state_of_rule(__u32 rule) {
    return rule >> 12;
}

ABI_INLINE __u32 cause_of_rule(__u32 rule) {
    return rule >> 8 & 15;
}

// What a call does, as far as its waits go.
enum wait_class {
    CLASS_OTHER,
    CLASS_SLEEP,
    CLASS_FUTEX,
    CLASS_SEMAPHORE,
    CLASS_POLL,    // its second argument counts its descriptors
    CLASS_SELECT,  // its first bounds them
    CLASS_EVENT_LOOP,
    CLASS_AWAIT_CHILD,
    CLASS_AWAIT_SIGNAL,
    CLASS_AWAIT_MESSAGE,
    CLASS_AWAIT_IO,
    CLASS_RING,
    CLASS_KILL,
    CLASS_FILESYSTEM,
    // From here on, the first argument is a descriptor.
    CLASS_DESCRIPTOR,
    CLASS_FILE_LOCK,
    CLASS_ACCEPT,
    CLASS_CONNECT,
    CLASS_SOCKET_STATUS,
    // From here on, a call is remembered as its thread's last exchange.
    CLASS_READ,
    CLASS_RECEIVE,
    CLASS_WRITE,
    CLASS_FORK,  // has no descriptor
};

ABI_INLINE __u32 is_poll(__u32 wait_class) {
    return wait_class >= CLASS_POLL && wait_class <= CLASS_EVENT_LOOP;
}

ABI_INLINE __u32 is_futex(__u32 wait_class) {
    return wait_class == CLASS_FUTEX || wait_class == CLASS_SEMAPHORE;
}

// Logs and heartbeats expect no answer. A first request may take a few segments.
ABI_INLINE __u32 is_one_way(__u32 segments, __u64 segments_back) {
    return segments > 2 * segments_back + 4;
}

enum waker_kind {
    WAKER_UNKNOWN,
    WAKER_INTERRUPT,
    WAKER_PROCESS,
    WAKER_THREAD,  // of the sleeper's own process; the name is the thread's
};

struct waker {
    __u32 pid;  // 0 if it is outside systoll's pid namespace
    __u16 kind;
    __u16 facts;  // waker_fact bits
    char comm[COMM_SIZE];
};

// It matches a sampled sleep with the waits that the same waker ended. The low bits have its kind.
ABI_INLINE __u16 tag_of_waker(const struct waker *waker) {
    __u64 name[2];
    __builtin_memcpy(name, waker->comm, sizeof(name));
    return (__u16)(mix(name[0], name[1]) >> 48 << 2 | waker->kind);
}

// A thread with no past that has slept less than this is busy, and so may be waiting for anything.
enum { SETTLED_NS = 100000000 };

// What is known of one wait.
struct wait_note {
    __u32 rule;
    __u32 call;  // CALL_NONE outside any
    __u64 object;
    struct waker waker;
};

ABI_ASSERT(sizeof(struct waker) == 24, "waker");
