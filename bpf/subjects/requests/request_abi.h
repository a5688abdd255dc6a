// What the probes on requests and user space share. The probes keep no account of a connection:
// they log what the kernel knows of it, and user space pairs the requests with the replies.
#pragma once

#include "use_abi.h"

// Probes that are attached together, and whose cost is added up together.
enum request_probes { PROBES_TCP, PROBES_UNIX, PROBES_TIMELINE, PROBES_CLOSES, REQUEST_PROBE_SETS };

enum logged_kind {
    LOGGED_READ,
    LOGGED_WRITE,
    LOGGED_CLOSE,
    LOGGED_SWEEP,
    LOGGED_OFF_CPU,
    LOGGED_BIRTH
};

enum socket_flag {
    SOCKET_REPORTED = 1 << 0,  // a socket_report goes with the event
    SOCKET_IS_UNIX = 1 << 1,
    SOCKET_HAS_UNREAD = 1 << 2,
    SOCKET_HAS_UNACKED = 1 << 3,  // or unsent
    // Only a sweep gives the rest.
    SOCKET_RECEIVED_LAST = 1 << 4,
    SOCKET_SENT_LAST = 1 << 5,
    SOCKET_HAS_ZERO_WINDOW = 1 << 6,
};

// A Unix socket has only `id`, `arrived_ns` and `segments`, which is 1 if data has arrived.
struct socket_state {
    __u64 id;
    __u64 arrived_ns;  // of its newest data
    __u64 sent_ns;     // likewise
    // The rest are running totals, and wrap.
    __u32 written_bytes;
    __u32 read_bytes;
    __u32 segments;  // of data, that have arrived
    __u16 retransmits;
    __u16 needless_retransmits;
};

enum off_cpu_flag {
    OFF_CPU_PREEMPTED = 1 << 0,
    OFF_CPU_STOPPED = 1 << 1,
    OFF_CPU_UNBORN = 1 << 2,
    OFF_CPU_SIGNALLED = 1 << 3,  // its waker is another process, which sent it a signal
};

// It ends at the event's time.
struct off_cpu {
    __u64 ns;
    __u64 object;
    __u32 runnable_us;          // its last part
    __u32 sleep;                // its number among the thread's
    char displaced[COMM_SIZE];  // the task that had the CPU for most of that, if any
};

struct logged_event {
    __u32 sequence;  // 1 + its place in the log, and written last
    __u8 kind;
    __u8 flags;
    __u16 call;
    __u32 thread;  // its slot, or 0
    union {
        __u32 kernel_tid;  // of a reader or a writer; in a birth, of the thread's child
        __u32 rtt_us;      // at a close or a sweep
        __u32 waker;       // its slot, if a target ended the sleep
    };
    __u64 time_ns;
    union {
        struct socket_state socket;
        struct off_cpu off_cpu;
    };
};

// Of one CPU's part of the log, which is a ring that overwrites.
struct log_head {
    __u64 events;
    __u64 random;
    __u64 spent_ns[REQUEST_PROBE_SETS];
    __u32 usual_ns[REQUEST_PROBE_SETS];  // of one run
};

// Whose a socket is, and its address. It is sent when a process first uses the socket, and in each
// sweep. It ends with the text of the name.
struct socket_report {
    struct logged_event event;
    __u64 start_ns;
    __u64 cgroup_id;
    char comm[COMM_SIZE];
    __u32 pid;
    __u32 segments_sent;
    __u32 is_listening;  // or it is a UDP socket, which has only `drops`
    // Of a listener. Its event has the arrival of the oldest connection that waits.
    __u32 waiting;
    __u32 backlog;
    __u32 drops;
    struct name_message name;
};

enum {
    SWEPT_BYTES = __builtin_offsetof(struct socket_report, name.text) + 112,
    REPORT_RING_BYTES = 1 << 19,
    REPORTED_SOCKETS = 1 << 15,
};

// The sockets that have been reported, by the low bits of their ids. User space may clear one.
struct reported_sockets {
    struct {
        __u32 tag;  // the high bits
        __u32 kernel_pid;
    } sockets[REPORTED_SOCKETS];
};

ABI_ASSERT(sizeof(struct logged_event) == 64, "logged_event");
ABI_ASSERT(sizeof(struct log_head) == 64, "log_head");
