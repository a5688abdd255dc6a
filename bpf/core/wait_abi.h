// What the probes and user space share about waits.
//
// The probe on wake-ups notes who ended a sleep, in the sleeper's `thread_waits`. The sleeper's
// return from its call then judges the wait by a rule, and counts it as a use whose detail is that
// rule. A census judges the waits that are still going on.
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

enum waker_kind {
    WAKER_UNKNOWN,
    WAKER_INTERRUPT,
    WAKER_PROCESS,
    WAKER_THREAD,  // of the sleeper's own process; the name is the thread's
};

enum wake_fact {
    WAKE_IN_SOFTIRQ = 1 << 0,  // as by a packet
    WAKE_BY_CHILD = 1 << 1,
    WAKE_BY_PARENT = 1 << 2,
    WAKE_BY_NAMESAKE = 1 << 3,
    WAKE_BY_SIGNAL = 1 << 4,
    WAKE_BY_EXIT = 1 << 5,
    WAKE_BY_FELLOW = 1 << 6,  // that has waited on the same futex
};

struct waker {
    __u32 pid;  // 0 if it is outside systoll's pid namespace
    __u16 kind;
    __u16 facts;
    char comm[COMM_SIZE];
};

// What is known of one wait.
struct wait_note {
    __u32 rule;
    __u32 call;  // CALL_NONE outside any
    __u64 object;
    struct waker waker;
};

// One of a thread's earlier waits, drawn in proportion to their lengths.
struct past_wait {
    struct wait_note note;
    __u64 ns;
    __u64 drawn_from_ns;  // the lengths of the latest, added up
};

enum past_kind { PAST_FUTEX, PAST_POLL, PAST_OTHER, PAST_KINDS };

// The time that a thread has been asleep in all, on two clocks. The second includes the time that
// was stolen from its CPU, and alone can be compared between run queues.
struct sleep_clock {
    __u64 run_queue;
    __u64 own_ns;
    __u64 common_ns;
};

enum { FUTEXES_KEPT = 4 };

struct known_futex {
    __u64 address;
    __u64 work_ns;  // when the work arrived that ended the last wait on it; 0 if that was held up
};

// What the last census found a thread waiting for.
struct found_wait {
    struct wait_note note;  // the waker is that of a past wait like it
    __u64 typical_ns;       // the length of that one
    __u64 earlier_ns;       // how long it had slept when the trace began
    __u64 judged_ns;        // of the call's booked wait, what is in uses already
    __u64 outside_ns;       // asleep outside any call; booked, and not yet taken by user space
};

// It has the same index as the thread's slot.
struct thread_waits {
    // The wait that the call's return will judge.
    struct wait_note note;
    __u64 woken_in;  // the start of the call that was last woken
    __u64 taken_ns;  // of that call's unbooked wait, what earlier wake-ups have ended
    __u64 saved_ns;  // of its wait, what those left for the return
    struct past_wait past[PAST_KINDS];

    // A wait that its wake-up has judged, and whose length is known only later.
    struct wait_note ended;
    struct sleep_clock clock;  // before the last sleep in no timed call
    __u32 ended_generation;
    __u32 ended_at_cpu_ns;    // the low half of its CPU time
    __u64 outside_booked_ns;  // by censuses, of the present sleep

    // A poll that the next calls will explain.
    struct wait_note poll;
    __u64 poll_ns;  // unbooked
    __u64 poll_whole_ns;
    __u64 poll_end_ns;

    // What tells a lock from a queue of work. See wait_turns.bpf.h.
    __u64 work_ns;           // when its present work arrived
    __u64 turn_until_ns[2];  // the later first
    __u64 waker_work_ns;
    __u64 waker_turn_until_ns;
    __u64 contended_futex;
    __u64 contended_until_ns;
    __u32 waker_tid;
    __u32 contender_tid;
    __u64 lost_races;
    struct known_futex futexes[FUTEXES_KEPT];

    __u64 kernel_lock;  // that it is waiting for
    __u64 kernel_lock_object;
    __u64 kernel_lock_ns;
    struct found_wait found;
    __u64 padding[4];
};

ABI_ASSERT(sizeof(struct waker) == 24, "waker");
ABI_ASSERT(sizeof(struct thread_waits) == 640, "thread_waits");
