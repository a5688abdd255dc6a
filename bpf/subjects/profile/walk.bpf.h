// The state of a walk up one user stack. No stack is copied: only return addresses, saved frame
// pointers and the runtimes' own records of frames and code are read.
#pragma once

#include "maps.bpf.h"
#include "profile_abi.h"

enum { PROFILE_RING_BYTES = 1 << 20, POINTER_SIGNATURE_BITS = 16 };

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, PROFILE_RING_BYTES);
} profile_events SEC(".maps");

struct profile_control profile OWN;

// Stands for a zero that a chain of frame pointers led to. Any other zero in that register says
// nothing, since code without frame pointers keeps data there.
#define END_OF_CHAIN (0xe0cULL << 52)

enum walk_phase { WALK_MACHINE_STACK, WALK_FIND_PYTHON_THREAD, WALK_PYTHON_FRAMES, WALK_ENDED };

struct mapped_code {
    __u64 start;
    __u64 size;
    __u64 offset;
    __u64 open_file;
    __u64 file;  // 0 if it has none
};

struct walk {
    struct stack_event stack;
    struct runtime_layout runtime;
    struct user_registers at;
    __u32 phase;
    __u32 steps;           // taken up the machine stack
    __u32 is_interrupted;  // the first address is that of an instruction yet to run
    __u32 tid;
    __u64 mm;
    __u64 thread_pointer;
    __u64 first_argument;
    struct mapped_code code;  // the last that an address was in
    struct unwind_rule rule;  // for that address
    __u64 interpreter;        // and what follows are Python's
    __u64 next;
    struct rules_event request;
};

// Those that can interrupt each other have a walk each.
enum walker { WALKER_TIMER, WALKER_SWITCH, WALKER_CENSUS, WALKERS };

KEYED_MAP(walks, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct walk, WALKERS);

// A process_memory is null for the running task. Any other is a task, and reading it may sleep.
static __always_inline __u64 word_at(const struct process_memory *memory, __u64 address) {
    __u64 word;
    if (memory)
        bpf_copy_from_user_task(&word, sizeof(word), (void *)address, (void *)memory, 0);
    else
        bpf_probe_read_user(&word, sizeof(word), (void *)address);
    return word;
}

// Waking user space costs the target an interrupt, so it is done only when there is a reason.
static __always_inline bool send(void *event, __u64 size, bool is_urgent) {
    is_urgent |= bpf_ringbuf_query(&profile_events, BPF_RB_AVAIL_DATA) > PROFILE_RING_BYTES / 4;
    if (!bpf_ringbuf_output(&profile_events, event, size,
                            is_urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
        return true;
    count_loss(LOSS_STACK);
    return false;
}

static __always_inline void add_frame(struct walk *walk, struct stack_frame frame) {
    __u64 depth = READ_ONCE(walk->stack.depth);
    barrier_var(depth);
    if (depth >= MOST_FRAMES)
        return;
    walk->stack.frames[depth] = frame;
    walk->stack.depth = depth + 1;
}

// Returns whether there is a caller. If not, the stack is whole or it is cut short.
static __always_inline bool go_to_caller(struct walk *walk, const struct process_memory *memory) {
    struct user_registers *at = &walk->at;
    const struct unwind_rule *rule = &walk->rule;
    const bool switches = rule->kind == UNWIND_TO_OTHER_STACK;
    const bool by_fp = rule->kind == UNWIND_FROM_FP || switches;
    if (rule->kind == UNWIND_OUTERMOST || (by_fp && at->fp == END_OF_CHAIN)) {
        walk->stack.flags |= STACK_WHOLE;
        return false;
    }
    const __u64 frame = (by_fp ? at->fp : at->sp) + rule->frame_offset;
    if (rule->kind == UNWIND_IMPOSSIBLE || (frame < at->sp && !switches))
        return false;
    at->pc = rule->return_offset ? word_at(memory, frame + rule->return_offset) : at->link;
    at->pc = at->pc << POINTER_SIGNATURE_BITS >> POINTER_SIGNATURE_BITS;
    if (rule->fp_offset)
        at->fp = word_at(memory, frame + rule->fp_offset) ?: (by_fp ? END_OF_CHAIN : 0);
    at->sp = frame;
    at->link = 0;
    return true;
}
