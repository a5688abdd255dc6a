// Walks CPython's own chain of frames, which stands for all the native ones from its loop outward.
#pragma once

#include "walk.bpf.h"

enum {
    MOST_FRAMES_UNDER_PYTHON = 64,
    // From a pthread_t to the thread pointer.
    LARGEST_THREAD_BLOCK = 4096,
    // The GIL's mutexes and condition variables follow the field that has its holder.
    GIL_BYTES = 216,
    FIRST_INTERPRETER_OWNER = 3,
    REFERENCE_TAGS = 7,
    KNOWN_PYTHON_THREADS = 1024,
};

// Where a thread's state was last found, by the low bits of its id.
struct python_thread {
    __u64 tag;
    __u64 state;
};

ARRAY_MAP(python_threads, struct python_thread, KNOWN_PYTHON_THREADS, 0);

static __always_inline bool is_in_python_loop(const struct walk *walk) {
    const struct python_layout *python = &walk->runtime.python;
    return walk->at.pc - python->eval_start < python->eval_size ||
           walk->steps >= MOST_FRAMES_UNDER_PYTHON;
}

static __always_inline void begin_python_search(struct walk *walk) {
    const struct python_thread *known = entry(&python_threads, walk->tid % KNOWN_PYTHON_THREADS);
    walk->phase = WALK_FIND_PYTHON_THREAD;
    walk->interpreter = 0;
    walk->next = known && known->tag == walk->stack.image + walk->tid ? known->state : 0;
}

static __always_inline void note_python_work(struct walk *walk, const struct process_memory *memory,
                                             __u64 state) {
    const struct python_layout *python = &walk->runtime.python;
    const __u64 interpreter = word_at(memory, state + python->at.thread_interpreter);
    const __u64 holder =
        (python->has_gil_in_interpreter ? interpreter : python->runtime) + python->at.gil_holder;
    if (walk->stack.call != CALL_NONE && walk->first_argument - holder < GIL_BYTES)
        walk->stack.flags |= STACK_AWAITS_GIL;
    else if ((__u32)word_at(memory, interpreter + python->at.interpreter_collector +
                                        python->at.collector_collecting) &&
             word_at(memory, holder) == state)
        walk->stack.flags |= STACK_COLLECTS_GARBAGE;
}

// Looks at one thread state: first the one that is known, and then each of each interpreter's.
static __always_inline void find_python_thread(struct walk *walk,
                                               const struct process_memory *memory) {
    const struct python_offsets *at = &walk->runtime.python.at;
    const __u64 state = walk->next;
    if (!state) {
        walk->interpreter = word_at(
            memory, walk->interpreter ? walk->interpreter + at->interpreter_next
                                      : walk->runtime.python.runtime + at->runtime_interpreters);
        walk->next = word_at(memory, walk->interpreter + at->interpreter_threads);
        if (!walk->interpreter)
            walk->phase = WALK_ENDED;
        return;
    }
    __u64 frame = 0;
    if (walk->thread_pointer - word_at(memory, state + at->thread_id) < LARGEST_THREAD_BLOCK)
        frame = word_at(memory, state + at->thread_frame);
    if (frame && at->has_cframes)
        frame = word_at(memory, frame + at->cframe_frame);
    if (!frame) {
        walk->next = walk->interpreter ? word_at(memory, state + at->thread_next) : 0;
        return;
    }
    struct python_thread *known = entry(&python_threads, walk->tid % KNOWN_PYTHON_THREADS);
    if (known)
        *known = (struct python_thread){walk->stack.image + walk->tid, state};
    note_python_work(walk, memory, state);
    walk->stack.flags &= ~STACK_WHOLE;
    walk->phase = WALK_PYTHON_FRAMES;
    walk->next = frame;
}

static __always_inline void add_python_frame(struct walk *walk,
                                             const struct process_memory *memory) {
    const struct python_offsets *at = &walk->runtime.python.at;
    const __u64 frame = walk->next;
    if (!at->frame_owner ||
        (__u8)word_at(memory, frame + at->frame_owner) < FIRST_INTERPRETER_OWNER) {
        const __u64 code = word_at(memory, frame + at->frame_code) & ~(__u64)REFERENCE_TAGS;
        if (python_type_of(memory, at, code) != PYTHON_CODE) {
            walk->phase = WALK_ENDED;
            return;
        }
        const __u32 instruction = word_at(memory, frame + at->frame_instruction) -
                                  (at->code_units ? code + at->code_units : 0);
        const __u64 mark = python_mark(memory, at, code);
        add_frame(walk, (struct stack_frame){0, code, mark, FRAME_PYTHON, instruction});
    }
    walk->next = word_at(memory, frame + at->frame_previous);
    if (!walk->next) {
        walk->stack.flags |= STACK_WHOLE;
        walk->phase = WALK_ENDED;
    }
}
