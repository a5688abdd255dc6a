// What the profile's probes and user space share. The probes collect addresses, and user space
// names them.
#pragma once

#include "jvm_abi.h"
#include "python_abi.h"
#include "unwind_abi.h"
#include "v8_abi.h"

enum { MOST_FRAMES = 256, MOST_KERNEL_FRAMES = 32, MOST_RUNTIMES = 2048 };

enum runtime_kind { RUNTIME_NONE, RUNTIME_UNKNOWN, RUNTIME_PYTHON, RUNTIME_JVM, RUNTIME_V8 };

// User space gives one for each image that runs a language's virtual machine.
struct runtime_layout {
    __u64 kind;
    union {
        struct python_layout python;
        struct jvm_layout jvm;
        struct v8_layout v8;
    };
};

enum frame_kind {
    // In these two, the address is within the instruction that is running, or that made the call.
    FRAME_IN_FILE,  // the object is the file, and the mark is the offset in it
    FRAME_ANONYMOUS,
    FRAME_PYTHON,        // a code object; the detail is the instruction
    FRAME_JVM_METHOD,    // that is being interpreted
    FRAME_JVM_COMPILED,  // a code blob; the mark is the compilation's number
    FRAME_V8,            // a SharedFunctionInfo; the detail is a hash of any compiled code there
};

struct stack_frame {
    __u64 address;
    __u64 object;
    __u64 mark;
    __u32 kind;
    __u32 detail;
};

enum profile_event_kind { EVENT_ON_CPU, EVENT_ASLEEP, EVENT_SLEPT, EVENT_RULES_WANTED };

enum stack_flag {
    STACK_WHOLE = 1 << 0,
    STACK_LACKS_RULES = 1 << 1,
    STACK_LACKS_RUNTIME = 1 << 2,
    STACK_COLLECTS_GARBAGE = 1 << 3,
    STACK_AWAITS_GIL = 1 << 4,
    STACK_HAS_RUNTIME = 1 << 5,  // known or not
    STACK_HAS_REQUEST = 1 << 6,  // in hand
};

// The whole of an EVENT_SLEPT, which gives time to the stack of an earlier EVENT_ASLEEP.
struct sample_event {
    __u32 kind;
    __u32 thread;  // its slot
    __u32 sleep;   // its number among the thread's
    __u32 rule;
    __u64 object;
    __u64 ns;  // that it stands for
    __u32 tid;
    __u16 waker;         // its tag
    __u8 halvings;       // of its chance of being sampled
    __u8 is_unfinished;  // as a Sample closes
};

// It is sent only as far as its last frame.
struct stack_event {
    struct sample_event sample;
    __u64 time_ns;
    __u64 image;  // a process, from one exec to the next
    __u64 start_ns;
    __u64 cgroup_id;
    char comm[COMM_SIZE];
    __u32 pid;
    __u32 call;
    __u32 flags;
    __u16 depth;
    __u16 kernel_depth;
    __u64 kernel_frames[MOST_KERNEL_FRAMES];  // the innermost first, as below
    struct stack_frame frames[MOST_FRAMES];
};

// It has the path, so that the file can be found when the process has gone.
struct rules_event {
    __u32 kind;
    __u32 pid;
    __u64 image;
    __u64 address;
    __u64 offset;
    struct code_chunk_key chunk;
    struct file_key file;
    struct path_parts path;
};

enum { MOST_READ_BYTES = 4096, LONGEST_KERNEL_NAME = 128 };

enum read_outcome { READ_DONE, READ_NOT_MAPPED, READ_LOCKED, READ_GONE };

// User space asks for a part of a process's memory with it.
struct memory_request {
    __u64 image;
    __u64 address;
    __u64 size;
    char bytes[MOST_READ_BYTES];
};

// Of each thread's latest sleep. User space ages the marks, and so learns of a long sleep that was
// left to chance: an interpreter sleeps at the same place whichever function asks it to.
enum { SLEEP_WHOLE, SLEEP_THINNED, SLEEP_THINNED_EARLIER, MARKS_PER_BLOCK = 64 };

struct sleep_marks {
    __u8 marks[MARKS_PER_BLOCK];
};

struct profile_control {
    __u64 period_ns;     // of the timer
    __u64 interrupt_ns;  // what that costs each time
    __u64 rest_factor;   // a walk is paid off after this many times its length; 0 for at once
    __u32 thinning;      // the timer's samples outside the chosen calls are halved this often
    __u32 epoch;         // a new one means new rules or runtimes
    __u32 is_closing;    // the next census closes a Sample
    __u32 primed_pid;    // the next census is of this process alone, and comes before the trace
    __u64 census_ns;     // when it began; user space zeroes it before each
    __u64 last_census_ns;
    __u64 closed_ns;
};
