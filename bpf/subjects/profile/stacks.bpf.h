// Walks a user stack through whichever runtime the process has.
#pragma once

#include "jvm.bpf.h"
#include "native.bpf.h"
#include "python.bpf.h"
#include "targets.bpf.h"
#include "v8.bpf.h"

// Enough for the search of a Python process's threads too.
enum { MOST_STEPS = MOST_FRAMES + 2048 };

KEYED_MAP(runtimes, BPF_MAP_TYPE_HASH, __u64, struct runtime_layout, MOST_RUNTIMES);

static __always_inline __u64 image_of(struct task_struct *task) {
    return mix(mix(task->tgid, task->group_leader->start_time), task->self_exec_id);
}

// Returns whether there is a caller.
static __always_inline bool add_machine_frame(struct walk *walk,
                                              const struct process_memory *memory) {
    __u64 callers_sp = 0;
    __u64 heap =
        walk->runtime.kind == RUNTIME_JVM ? jvm_heap_of(walk, walk->at.pc) : JVM_CODE_HEAPS;
    barrier_var(heap);
    if (heap < JVM_CODE_HEAPS) {
        callers_sp = add_jvm_frame(walk, memory, &walk->runtime.jvm.heaps[heap]);
    } else if (walk->runtime.kind == RUNTIME_PYTHON && is_in_python_loop(walk)) {
        return false;
    } else {
        const int code = add_native_frame(walk);
        if (code == NO_CODE)
            return false;
        if (code == UNDESCRIBED_CODE && walk->runtime.kind == RUNTIME_V8)
            add_v8_frame(walk, memory);
    }
    if (!go_to_caller(walk, memory))
        return false;
    walk->at.sp = callers_sp ?: walk->at.sp;
    return ++walk->steps < MOST_FRAMES;
}

// Returns whether the walk has ended.
static __always_inline long take_step(struct walk *walk, const struct process_memory *memory) {
    if (walk->phase == WALK_FIND_PYTHON_THREAD) {
        find_python_thread(walk, memory);
    } else if (walk->phase == WALK_PYTHON_FRAMES) {
        add_python_frame(walk, memory);
    } else if (!add_machine_frame(walk, memory)) {
        if (walk->runtime.kind != RUNTIME_PYTHON)
            return true;
        begin_python_search(walk);
    }
    if (walk->phase == WALK_ENDED)
        return 1;
    return walk->stack.depth >= MOST_FRAMES ? 1 : 0;
}

enum { YOUNG_PROCESS_NS = 1000000000 };

struct step_context {
    struct walk *walk;
    struct task_struct *task;
};

static long step_in_running_task(__u32 index, struct step_context *context) {
    (void)index;
    return take_step(context->walk, NULL);
}

static long step_in_sleeping_task(__u32 index, struct step_context *context) {
    (void)index;
    return take_step(context->walk, (const struct process_memory *)context->task);
}

__noinline int find_runtime(struct walk *walk) {
    if (!walk)
        return 0;
    const __u64 image = walk->stack.image;
    const struct runtime_layout *runtime = bpf_map_lookup_elem(&runtimes, &image);
    walk->runtime.kind = RUNTIME_NONE;
    if (runtime) {
        walk->runtime = *runtime;
        walk->stack.flags |= STACK_HAS_RUNTIME;
    }
    return 0;
}

// Fills in all of the walk's stack but its sample and the kernel's frames.
static __always_inline void walk_stack(struct walk *walk, struct task_struct *task, __u32 call,
                                       bool is_running) {
    struct stack_event *stack = &walk->stack;
    struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
    stack->time_ns = bpf_ktime_get_ns();
    stack->image = image_of(task);
    stack->start_ns = task->group_leader->start_time;
    stack->cgroup_id = task->cgroups->dfl_cgrp->kn->id;
    bpf_probe_read_kernel(stack->comm, COMM_SIZE, task->group_leader->comm);
    stack->pid = profile.primed_pid ?: visible_id(task->group_leader);
    stack->call = call;
    stack->flags = stack->depth = 0;
    walk->mm = address_of(task->mm);
    if (!walk->mm || is_worker(task)) {
        stack->flags = STACK_WHOLE;
        return;
    }
    walk->at = saved_registers(regs);
    walk->phase = WALK_MACHINE_STACK;
    walk->steps = walk->code.size = 0;
    walk->is_interrupted = saved_syscall_nr(regs) < 0;
    walk->tid = task->pid;
    walk->thread_pointer = thread_pointer_of(task);
    walk->first_argument = saved_argument(regs, call, 0);
    find_runtime(walk);
    struct step_context context = {walk, task};
    bpf_loop(MOST_STEPS, is_running ? step_in_running_task : step_in_sleeping_task, &context, 0);
}

__noinline int send_stack(struct walk *walk) {
    __u64 depth = walk ? READ_ONCE(walk->stack.depth) : MOST_STEPS;
    barrier_var(depth);
    if (!walk || depth > MOST_FRAMES)
        return false;
    // Its names can be read only while it lives, and a young process may not live for long.
    const bool is_urgent = walk->stack.flags & STACK_LACKS_RUNTIME ||
                           (walk->stack.flags & STACK_HAS_RUNTIME &&
                            walk->stack.time_ns < walk->stack.start_ns + YOUNG_PROCESS_NS);
    return send(&walk->stack,
                __builtin_offsetof(struct stack_event, frames) + depth * sizeof(struct stack_frame),
                is_urgent);
}
