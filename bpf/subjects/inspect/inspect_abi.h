// What the probes and user space share about stacks and slow calls.
#pragma once

#include "abi.h"

enum { MOST_FRAMES = 48, STACK_PERIOD_NS = 500000 };

// A place in a program's code. Code that no file backs has a key of zeros.
struct code_place {
    struct file_key file;
    __u64 offset;
};

enum unwind_kind { UNWIND_FROM_SP, UNWIND_FROM_FP, UNWIND_OUTERMOST, UNWIND_IMPOSSIBLE };

// How to find the caller at one place. The last two offsets are from the frame's address.
struct unwind_rule {
    __u32 kind;
    __s32 frame_offset;
    __s32 return_offset;  // 0 if the return address is still in the link register
    __s32 fp_offset;      // 0 if the frame pointer has not been saved
};

struct stack_frame {
    struct code_place place;
    __u64 address;
};

// As in file_slot.
struct path_parts {
    __u32 device;
    __u32 flags;
    __u32 size;
    __u32 padding;
    char text[NAME_LAST_OFFSET + NAME_PART_SIZE];
};

enum event_kind { EVENT_STACK, EVENT_CODE_FILE, EVENT_SLOW_CALL };

struct event_head {
    __u32 kind;
    __u32 call;
    __u32 pid;
    __u32 tid;
    __u64 start_ns;  // of the process
    char comm[COMM_SIZE];
};

struct stack_event {
    struct event_head head;
    __u64 cost_ns;  // that it stands for
    __u32 depth;
    __u32 whole;
    __u64 unruled;                           // a bit for each frame that has no unwind rule yet
    struct stack_frame frames[MOST_FRAMES];  // the innermost first
};

// For EVENT_CODE_FILE, only the key and path.
struct file_event {
    struct event_head head;
    struct finished_call times;
    __u64 at_ns;  // since tracing began
    __s64 result;
    __s32 fd;  // negative if the call has none
    __u32 mode;
    __u32 socket_family;
    __u32 socket_type;
    struct file_key key;
    struct path_parts path;
};
