// What the probes keep of each thread's waits. See wait_abi.h.
#pragma once

#include "wait_abi.h"

enum waker_fact {
    WAKER_IN_SOFTIRQ = 1 << 0,  // as when a packet arrives
    WAKER_IS_CHILD = 1 << 1,
    WAKER_IS_PARENT = 1 << 2,
    WAKER_SENT_SIGNAL = 1 << 3,
    WAKER_IS_EXITING = 1 << 4,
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

// What the last census found a thread waiting for.
struct found_wait {
    struct wait_note note;  // the waker is that of a past wait like it
    __u64 like_ns;          // the length of that one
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
    __u32 clock_cpu_ns;       // the low half of its CPU time
    __u64 outside_booked_ns;  // by censuses, of the present sleep

    // A poll that the next calls will explain.
    struct wait_note poll;
    __u64 poll_ns;  // unbooked
    __u64 poll_whole_ns;
    __u64 poll_end_ns;
    __u64 ready_file;  // for which it was woken, unless it `acts_on_polls`

    __u64 kernel_lock;  // that it is waiting for
    __u64 kernel_lock_object;
    __u64 kernel_lock_ns;
    struct found_wait found;
    __u32 searched_at_sleep;   // for a request of its own
    __u32 usual;               // the circumstances in which `note` holds again
    __u64 held_polls_ns;       // the part of the past polls' `drawn_from_ns` that was held up
    __u64 signalled_polls_ns;  // and the part that a signal ended
    __u32 polls;               // that were seen
    __u16 was_held_by_tcp;     // the last that was held up
    __u16 acts_on_polls;       // its next calls explained the last one
};

ABI_ASSERT(sizeof(struct thread_waits) == 512, "thread_waits");
