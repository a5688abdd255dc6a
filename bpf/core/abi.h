// The memory that the BPF programs and user space share. Both sides compile this file.
//
// Threads own rows, and rows own chunks of counter cells. All three come from bounded pools that
// user space refills, and refer to each other by id. Id 0 means "none".
#pragma once

#include <linux/types.h>

#ifdef __cplusplus
#define ABI_ASSERT static_assert
#else
#define ABI_ASSERT _Static_assert
#endif
#define ABI_INLINE static inline __attribute__((always_inline, unused))

ABI_INLINE __u64 mix(__u64 hash, __u64 word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

// ---- Calls: an ABI and a number ----

enum call_abi {
    CALL_ABI_X86_64,
    CALL_ABI_I386,
    CALL_ABI_X32,
    CALL_ABI_ARM64,
    CALL_ABI_ARM,
    CALL_ABI_COUNT,
};

enum {
    CALL_NR_BITS = 11,
    CALL_NR_LIMIT = 1024,        // larger numbers share one row, so junk cannot fill the tables
    CALL_NR_ARM_PRIVATE = 1024,  // where 32-bit Arm's 0xf0000 block is kept
    CALL_NR_OUT_OF_RANGE = (1 << CALL_NR_BITS) - 1,
    CALL_COUNT = CALL_ABI_COUNT << CALL_NR_BITS,
    CALL_OUTSIDE = 0xfffd,  // asleep, but in a fault or stopped
    CALL_SWITCH = 0xfffe,   // a context switch, in place of a call
    CALL_NONE = 0xffff,
};

ABI_INLINE __u32 make_call(__u32 abi, __u32 nr) {
    return abi << CALL_NR_BITS | nr;
}

enum call_trait {
    TRAIT_NO_RETURN = 1 << 0,  // counted on entry
    TRAIT_NO_STATUS = 1 << 1,  // returns a restored register, not an error code
    TRAIT_FORKS = 1 << 2,      // returns a second time, in the child
    TRAIT_EXECS = 1 << 3,
    TRAIT_BYTES = 1 << 4,       // returns a byte count
    TRAIT_READS_ARG0 = 1 << 5,  // the bytes come from the descriptor in its first argument
    TRAIT_READS_ARG1 = 1 << 6,
    TRAIT_READS_AHEAD = 1 << 7,
    TRAIT_CLOCK = 1 << 8,  // its SUM_AMOUNT counts the calls that the vDSO could have served
    TRAIT_FD_ARG0 = 1 << 9,
    TRAIT_RETURNS_FD = 1 << 10,
    TRAIT_PICKED = 1 << 11,       // for --stacks and --slow
    TRAIT_WRITES_ARG0 = 1 << 12,  // the bytes go to the descriptor in its first argument
    TRAIT_WRITES_ARG2 = 1 << 13,
    TRAIT_WRITE_FLAGS = 1 << 14,  // its sixth argument has RWF_ flags
    TRAIT_ACCOUNTED = 1 << 15,    // the kernel counts its reading and writing in /proc/PID/io
};

// What a call's arguments name. The first three fields hold 1 + an argument's index, or 0.
enum call_role {
    ROLE_FD = 0x7,            // of a copy, its source
    ROLE_SECOND_FD = 0x38,    // a copy's destination
    ROLE_PATH = 0x1c0,        // if it is empty, the descriptor is meant
    ROLE_FD_IN_ARG0 = 1,      // the usual value of all the bits together
    ROLE_MAPS = 1 << 9,       // it has no descriptor if the mapping is anonymous
    ROLE_CONNECTS = 1 << 10,  // to the address in its second argument
    ROLE_SENDS_TO = 1 << 11,  // the address in its fifth
    ROLE_MESSAGE = 1 << 12,   // the address in the header in its second
    ROLE_NAMES = 1 << 13,     // its socket has a new name once it has succeeded
};

// ---- Rows ----

// What a row counts. A row's key is a kind, a detail and a call. Each subject's `accepts` says what
// the detail of its rows is.
enum row_kind {
#define SUBJECT(name, ...) __VA_ARGS__,
#include "subject_list.h"
#undef SUBJECT
    ROW_KINDS,
};

ABI_INLINE __u64 make_row_key(__u32 kind, __u32 detail, __u32 call) {
    return (__u64)detail << 32 | kind << 16 | call;
}

enum row_sum {
    SUM_COUNT,
    SUM_UNTIMED,  // of SUM_COUNT, those with no duration
    SUM_ERRORS,
    SUM_RESTARTS,
    SUM_AMOUNT,  // positive return values
    // The next three add up to the time from tracepoint to tracepoint. Each is kept by itself, so
    // that reading a row in mid-update cannot turn a long sleep into something else.
    SUM_SPENT_NS,
    SUM_BLOCKED_NS,
    SUM_RUNNABLE_NS,
    SUM_CROSSING_NS,  // this and the next two add up the calibration in force at each call
    SUM_INNER_NS,     // the part of SUM_SPENT_NS that a null call takes too
    SUM_PROBE_NS,
    SUM_BUFFERED_BYTES,  // of SUM_AMOUNT, those read through the page cache
    SUM_WRITTEN_BYTES,   // of SUM_AMOUNT, those written into it
    ROW_SUMS,
};

// A row has a sparse array of 32-bit cells. They wrap; user space takes differences in time.
enum {
    // Eight buckets to an octave: a bucket's middle is within 6.25% of anything in it.
    TIME_SUB_BITS = 3,
    TIME_BUCKETS = 320,  // up to 2^42 ns, 73 minutes
    ERRNO_CELLS = 160,   // cell 0 takes the larger numbers
    SHORT_TIMES = 4096,  // their buckets are looked up, which is faster
    SIZE_BUCKETS = 32,   // 0, then powers of two
    CELL_TIME = 0,
    CELL_ERRNO = CELL_TIME + TIME_BUCKETS,
    CELL_SIZE = CELL_ERRNO + ERRNO_CELLS,
    ROW_CELLS = CELL_SIZE + SIZE_BUCKETS,
    CHUNK_CELLS = 32,
    ROW_CHUNKS = ROW_CELLS / CHUNK_CELLS,
};

// BPF has no count-leading-zeros. No branches either: each would multiply the verifier's paths.
ABI_INLINE __u32 floor_log2(__u64 value) {
    __u64 log = 0;
#pragma unroll
    for (int step = 5; step >= 0; step--) {
        const __u64 shift = (-(value >> (1U << step)) >> 63) << step;
#ifdef __bpf__
        asm volatile("" : "+r"(value));
#endif
        value >>= shift;
        log += shift;
    }
    return (__u32)log;
}

ABI_INLINE __u32 time_bucket(__u64 ns) {
    const __u32 shift = floor_log2(ns | 1 << TIME_SUB_BITS) - TIME_SUB_BITS;
    const __u64 bucket = ((__u64)shift << TIME_SUB_BITS) + (ns >> (shift & 63));
    return bucket < TIME_BUCKETS ? (__u32)bucket : TIME_BUCKETS - 1;
}

ABI_INLINE __u32 size_bucket(__u64 bytes) {
    const __u32 bucket = floor_log2(bytes * 2);
    return bucket < SIZE_BUCKETS ? bucket : SIZE_BUCKETS - 1;
}

struct chunk {
    __u32 cells[CHUNK_CELLS];
};

struct row {
    __u64 key;
    __u32 next;    // in its owner's chain
    __u32 shared;  // several threads write it, so updates are atomic
    __u64 max_ns;
    __u64 sums[ROW_SUMS];
    __u32 chunks[ROW_CHUNKS];
};

// ---- Owners of rows ----

enum {
    ROW_CHAINS = 32,
    COMM_SIZE = 16,
    OVERFLOW_PROCESS = 0,  // owns the rows of whatever found no room
};

enum usage_field {
    USAGE_CPU_NS,
    USAGE_RUNNABLE_NS,
    USAGE_MINOR_FAULTS,
    USAGE_MAJOR_FAULTS,
    USAGE_VOLUNTARY_SWITCHES,
    USAGE_INVOLUNTARY_SWITCHES,
    USAGE_EVENT_PROBE_NS,  // time in probes other than the syscall ones
    USAGE_INTERRUPTS,
    USAGE_THROTTLED_NS,  // of its cgroups by their CPU limits; only a process's leader has it
    USAGE_READS,         // this and the next three are those of /proc/PID/io, as in io_field
    USAGE_WRITES,
    USAGE_READ_BYTES,
    USAGE_WRITE_BYTES,
    USAGE_EXITS,
    USAGE_TICKS,  // of the scheduler, that found it running between windows
    USAGE_TICKS_IN_CALLS,
    USAGE_HELD_NS,  // this and the next two divide its time asleep, as in wait_state
    USAGE_IDLE_NS,
    USAGE_UNKNOWN_NS,
    USAGE_WORKER_CPU_NS,  // of USAGE_CPU_NS, that of the threads which the kernel runs for it
    USAGE_SAMPLES,        // ticks of the scheduler that found it running; see ticks.bpf.h
    USAGE_FAULT_SAMPLES,
    USAGE_EXIT_SAMPLES,
    USAGE_FIELDS,
};

enum io_field { IO_READS, IO_WRITES, IO_READ_BYTES, IO_WRITE_BYTES, IO_FIELDS };

enum thread_state {
    THREAD_UNSET,  // handed out, not yet filled in
    THREAD_LIVE,
    THREAD_EXITED,  // may still be written while the kernel tears it down
    THREAD_ZOMBIE,  // its CPU time is final
    THREAD_GONE,    // will never be written again
};

// Scheduler readings whose differences give the time spent off the CPU.
struct sched_mark {
    __u64 switches;
    __u64 off_cpu_ns;
    __u64 runnable_ns;
    __u64 cpu_ns;
};

// Until a thread's first return in a stretch of counting, `start_ns` and `sched` tell when it was
// last seen before that stretch. They time the wait of a call that began earlier.
struct call_in_flight {
    __u32 generation;  // of the stretch of counting that saw it start; 0 when there is no call
    __u32 call;
    __u64 start_ns;
    __u64 nested_probe_ns;  // other probes of ours that fired inside it
    __u64 added_pages;
    struct sched_mark sched;
};

enum wait_part { WAIT_BLOCKED, WAIT_RUNNABLE, WAIT_PARTS };

// What the last booking census found of a call that has not returned. See booking.bpf.h.
struct unfinished_call {
    __u32 call;  // CALL_NONE if there is none
    __u32 timed;
    __u64 elapsed_ns;
    __u64 waited_ns;
    __u64 grown_ns[WAIT_PARTS];  // booked, and not yet taken by user space
};

// What a thread did in the open window. User space zeroes it once the window has closed.
struct window_usage {
    __u64 cpu_ns;
    __u64 event_probe_ns;
    __u64 open_call_ns;  // CPU time in a call that has not returned
    __u32 open_call;
    __u32 sleeps;
    __u32 preemptions;
    __u32 exits;
};

// The kernel's I/O counters before a thread's first counted call in a generation, and after its
// last.
struct counted_io {
    __u64 generation;
    __u64 first[IO_FIELDS];
    __u64 last[IO_FIELDS];
};

// What the syscall probes pass on to the one for --slow, which runs right after them.
struct finished_call {
    __u64 cost_ns;  // 0 once it has been looked at
    __u64 wait_ns;
    __u64 runnable_ns;
    __u64 stall_ns;
};

// A thread's last wait, for the profile and --slow.
struct judged_wait {
    __u32 rule;
    __u16 call;
    __u16 waker;  // its tag
    __u64 object;
};

// Ids of use_abi.h.
struct call_objects {
    __u64 first;
    __u64 second;
};

struct thread_slot {
    __u64 task;  // kernel address, as identity only: it survives exec, which a tid may not
    struct call_in_flight in_flight;
    struct call_objects objects;  // of that call
    __u16 dormant;                // a launched command before its exec
    __u16 last_exchange;          // the wait_class of its last read, write or fork
    __u32 calls_after_poll;       // that may still tell what its last poll was for
    __u32 asked_fd;               // that it last wrote to or connected, if above 2
    __u32 process;
    __u32 chains[ROW_CHAINS];
    __u32 state;
    __u32 tid;               // in systoll's pid namespace, as is every id that is shown
    __u32 interrupted_code;  // of its last call, until a signal handler decides that call's fate
    __u32 asleep_in;         // the call it slept in at the last census, or CALL_NONE
    __u64 start_ns;
    char comm[COMM_SIZE];
    __u64 usage[USAGE_FIELDS];
    __u64 usage_base[USAGE_FIELDS];
    __u64 exit_ns;  // of a virtual CPU that has not yet gone back in
    __u64 exit_row;
    struct window_usage window;
    __u32 returned_in;  // the generation in which its last call returned
    __u32 sums_dead;    // for many dead tasks; see dead_tasks.bpf.h
    __u64 ticked_ns;    // the CPU time that ticks had charged to it at the last look
    struct counted_io io;
    __u64 asleep_on;            // the object of `asleep_in`
    __u64 false_queue_from_ns;  // see booking.bpf.h
    __u64 false_queue_ns;
    __u32 ticked_system_ns;  // the low half of the part of `ticked_ns` that was in the kernel
    __u32 ticked_faults;
    __u64 fault_object;  // the file of its last page fault, if that was on one
    // The start of the last call in which an asynchronous block request of its completed, made odd.
    __u64 disk_served_in;
    struct judged_wait judged;
    __u64 needs_verdict;   // the stack of its present sleep has been sampled
    __u64 request_socket;  // the accepted one that it last read; see request_in_hand.bpf.h
    __u64 request_end;     // of what it read there
    __u64 booked_ns[WAIT_PARTS];
    struct unfinished_call unfinished;
    struct finished_call finished;
};

enum process_flag {
    PROCESS_SECCOMP = 1 << 0,
    PROCESS_EXITED = 1 << 1,
    PROCESS_SUMS_DEAD = 1 << 2,
};

struct process_slot {
    __u64 start_ns;
    __u32 kernel_pid;
    __u32 pid;
    __u32 threads;  // slots that refer to it; the kernel adds, user space takes away
    __u32 flags;
    __u64 cgroup_id;
    char comm[COMM_SIZE];
    __u64 spills;  // events that went to the overflow rows; user space resets it
    __u64 padding;
    __u32 chains[ROW_CHAINS];
};

// ---- Files ----

enum { NAME_PART_SIZE = 256, NAME_LAST_OFFSET = 384 };

struct file_key {
    __u64 inode;
    __u32 device;  // major << 20 | minor
    __u32 generation;
};

enum file_flag {
    FILE_LISTED = 1 << 0,     // filled in, and in the hash
    FILE_ABANDONED = 1 << 1,  // another CPU listed the same file first
    FILE_NAME_CUT = 1 << 2,   // the start of the path is missing
    FILE_DELETED = 1 << 3,
    FILE_BLOCK_DEVICE = 1 << 4,  // the key's inode is the device's number
};

// A path within its filesystem: the last part first, each ending in a NUL.
struct path_parts {
    __u32 device;
    __u32 flags;
    __u32 size;
    __u32 padding;
    char text[NAME_LAST_OFFSET + NAME_PART_SIZE];
};

enum { OWNER_BITS = 13 };  // see owners.bpf.h

// ---- The overhead budget ----

// Probes that are attached and detached together.
enum probe_group {
    GROUP_SYSCALLS,
    GROUP_CACHE,
    GROUP_TRAPS,  // interrupts and hypervisors
    GROUP_STALLS,
    GROUP_EXITS,  // and signals
    GROUP_TICKS,
    GROUP_IO,
    GROUP_FAULTS,
    GROUP_SWITCHES,  // and wake-ups
    GROUP_CONNECTIONS,
    GROUP_STANDING,  // what finds new targets and frees dead ones, and so is never detached
    GROUP_PACED,     // the profile and requests, which keep to shares of their own
    PROBE_GROUPS,
};

// Or-ed with a bit for each group.
enum { OPEN_AS_WINDOW = 1 << PROBE_GROUPS, START_ESTIMATING = 2 << PROBE_GROUPS };

struct budget {
    __u64 since_ns[GROUP_STANDING];  // when each group last began to count; 0 while it does not
    __u64 window_start_ns;           // 0 between windows
    __u64 window_end_ns;             // 0 until it closes
    // Each CPU has a bucket that probe time fills and wall time drains. Overflow sounds the alarm.
    __u64 bucket_ns;
    __u32 drain_ppm;
    __u32 epoch;  // a new one empties the buckets
    __u32 alarm;  // 1 + the CPU whose bucket has overflowed
    __u32 switch_kernel_pid;
    __u8 is_estimating;      // the syscall probes count only in windows
    __u8 counts_sleeps;      // so switches and censuses count those; see sleeps.bpf.h
    __u8 has_switch_probes;  // they are loaded, and the last census is still to come
    __u8 padding[5];
};

enum { DEAD_SUMS = 8 };

struct cpu_budget {
    __u64 spent_ns[PROBE_GROUPS];
    __u64 spent_when_empty_ns[PROBE_GROUPS];
    __u64 unbooked_ns;
    __u64 level_ns;
    __u64 filled_at_ns;
    __u64 epoch;
    __u64 slice_start_ns;  // of the running task
    __u64 slice_cpu_ns;    // its CPU time then
    __u64 slice_task;      // its address
    __u32 dead_sums[DEAD_SUMS];
    // For timing one run of a probe in many.
    __u64 random;
    __u64 timed_from_ns;
    __u64 spent_before_ns;
    __s64 cold_ns;  // what the syscall probes took beyond their calibration, and is not yet spent
};

// ---- Control ----

enum pool_id { POOL_THREADS, POOL_PROCESSES, POOL_ROWS, POOL_CHUNKS, POOL_FILES, POOL_COUNT };

// A ring of free ids within the free_ids map. The kernel takes at head; user space adds at tail.
struct pool {
    __u64 head;
    __u64 tail;
    __u32 first;
    __u32 capacity;
    __u64 padding[5];
};

// What the probes tell user space outside the tables.
enum message_kind {
    MESSAGE_POOL_DRAINING,
    MESSAGE_UNUSED_ID,  // taken from a pool by the loser of a race
    MESSAGE_CGROUP,
    MESSAGE_COMMAND,
    MESSAGE_USES_WAITING,  // in their own ring
    MESSAGE_CENSUS_WANTED,
};

struct message {
    __u32 kind;
    __u32 pool;
    __u64 id;
};

// It is sent only as far as the end of the name.
struct cgroup_message {
    struct message head;
    __u64 parent_id;  // 0 for the root
    char name[NAME_PART_SIZE];
};

enum { MAILBOX_BYTES = 1 << 19, COMMAND_BYTES = 1024 };

// The start of an interpreter's arguments, for the name of its script. The id is its process slot.
struct command_message {
    struct message head;
    char comm[COMM_SIZE];
    __u64 size;
    char words[COMMAND_BYTES];  // each ends in a NUL
};

// The cgroups whose names have been sent, by the low bits of their ids. User space may clear it.
enum { NAMED_CGROUPS = 4096 };
struct named_cgroups {
    __u64 ids[NAMED_CGROUPS];
};

enum loss {
    LOSS_NO_THREAD_SLOT,  // counted under overflow, untimed
    LOSS_NO_PROCESS_ROW,  // counted under overflow
    LOSS_NO_ROW,          // not counted
    LOSS_NO_CELL,         // counted and summed, but missing from a histogram
    LOSS_MISSED_EXIT,     // an entry whose exit was never seen
    LOSS_NO_STALL_SLOT,   // a stall that could not be timed
    LOSS_SLOW_CALL,       // counted, but there was no room to list it
    LOSS_STACK,
    LOSS_COUNT,
};

struct call_costs {
    __u32 crossing_ns;
    __u32 inner_ns;
    __u32 probe_ns;
    __u32 dispatch_ns;  // what it costs the kernel to run one probe that does nothing
    __u32 clock_ns;     // reading it
    __u32 object_ns;    // beyond probe_ns, for a call on a descriptor whose name is known
};

struct control {
    // Read on every call; written rarely.
    __u32 generation;  // 0 while counting is paused
    __u32 targets_known;
    struct call_costs costs;
    __u32 self_kernel_pid;
    __u32 pid_ns_level;
    __u64 pid_ns;
    __u64 start_ns;  // of following the targets
    struct budget budget;
    __u64 counting_since_ns;
    __u64 has_ended;  // nothing is counted any more, though the probes may still be attached

    __u64 census_ns;  // when the last one began; user space zeroes it before each
    __u32 seeding;    // the next census decides which tasks are targets
    __u32 booking;    // the next census books the waits of this generation's calls in flight
    __u64 losses[LOSS_COUNT];
    __u64 own_cgroup_root;  // of systoll's cgroup namespace
    __u32 wants_census;   // a tick has found a long sleep; in a census, such requests are being met
    __u32 sampling;       // the next census is only for the threads' sleeps
    __u64 census_gap_ns;  // between the last two
    __u64 last_census_ns;
    __u64 clock_offset_ns;  // of the scheduler's clock from ours
    struct pool pools[POOL_COUNT];
};

struct cpu_counters {
    __u64 bystander_calls;     // made by tasks that are not targets
    __u64 bystander_probe_ns;  // their time in probes other than the syscall ones
};

// ---- Targets ----

enum { PID_MAX_LIMIT = 4 << 20, HINTS = 1 << 15 };

struct task_index {
    // Two bits for every possible tid, so membership is never lost to a full table.
    __u64 membership[PID_MAX_LIMIT / 32];
    // Guesses, indexed by the low bits of a kernel tid or pid. Whoever reads one checks it.
    __u32 thread_hints[HINTS];
    __u32 process_hints[HINTS];
};

enum root_flag {
    ROOT_PROCESS = 1 << 0,
    ROOT_THREAD = 1 << 1,
    ROOT_AWAITS_EXEC = 1 << 2,
};

enum { MAX_MATCHES = 8, INTERPRETERS = 12 };

enum stack_weight { NO_STACKS, STACKS_BY_COST, STACKS_BY_HELD };

struct comm_match {
    __u64 words[2];
    __u64 masks[2];
};

// Read-only once loaded, so the verifier removes the code of what is not asked for.
struct settings {
    __u32 everything;
    __u32 children;
    __u32 comm_count;
    __u32 by_cgroup;  // some targets are; see chosen_cgroups.h
    __u32 page_cache;
    __u32 traps;
    __u32 objects;
    __u32 waits;
    __u32 io;
    __u32 submits_aio;  // the call
    __u32 restarts;     // restart_syscall, and the calls that it can resume
    __u32 resumed_poll;
    __u32 resumed_futex;
    __u32 resumed_sleep;
    __u32 accepts;  // the call that accepted connections are counted under
    __u32 budgeted;
    __u32 unified_memory;  // the memory controller is in the cgroup v2 hierarchy
    struct comm_match comms[MAX_MATCHES];
    __u32 interpreter_words[INTERPRETERS];  // how the names of interpreters begin
    __u32 interpreter_masks[INTERPRETERS];
    __u64 slow_ns;  // 0 for no list of slow calls
    __u32 stacks;   // a stack_weight
    __u32 profile;
    __u32 word_type;  // see peek.bpf.h
    __u16 call_traits[CALL_COUNT];
    __u16 call_roles[CALL_COUNT];
    __u8 call_classes[CALL_COUNT];  // see wait_abi.h
};

// Argument and result of the program that systoll runs on its own calibrating thread. The
// argument's upper half is the call that the thread is going to time.
enum self_request { SELF_AS_BYSTANDER, SELF_AS_TARGET };
enum { SELF_ALREADY_TRACED = 1 << 30 };  // or-ed with the thread's slot id

// Slots fill whole cache lines, so two CPUs never write the same line.
ABI_ASSERT(sizeof(struct chunk) == 128, "chunk");
ABI_ASSERT(sizeof(struct row) == 192, "row");
ABI_ASSERT(sizeof(struct thread_slot) == 960, "thread_slot");
ABI_ASSERT(sizeof(struct process_slot) == 192, "process_slot");
ABI_ASSERT(sizeof(struct control) == 640, "control");
