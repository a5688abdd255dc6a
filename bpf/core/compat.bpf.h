// Everything that differs between architectures, kernel versions and configurations.
#pragma once

#include "abi.h"
#include "kernel.bpf.h"

#define READ_ONCE(x) (*(volatile typeof(x) *)&(x))
#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)

static __always_inline __u32 bounded_call(__u32 abi, __u32 nr) {
    return make_call(abi, nr < CALL_NR_LIMIT ? nr : CALL_NR_OUT_OF_RANGE);
}

// What unwinding a user stack needs.
struct user_registers {
    __u64 pc;
    __u64 sp;
    __u64 fp;
    __u64 link;
};

// Null without CONFIG_FAIR_GROUP_SCHED.
static __always_inline struct rq *run_queue_of(struct task_struct *task) {
    return bpf_core_field_exists(task->se.cfs_rq) ? task->se.cfs_rq->rq : NULL;
}

#if defined(__TARGET_ARCH_x86)

enum { O_DIRECT = 040000 };
enum { TS_COMPAT = 0x2, X32_SYSCALL_BIT = 0x40000000, SYSCALL_WORK_TRACEPOINT = 1 << 1 };

// TS_COMPAT belongs to the call, not the task: a 64-bit program may use int $0x80.
static __always_inline __u32 identify_call(struct task_struct *task, __u32 nr) {
    if (unlikely(task->thread_info.status & TS_COMPAT))
        return bounded_call(CALL_ABI_I386, nr);
    if (unlikely(nr - X32_SYSCALL_BIT < CALL_NR_LIMIT))
        return make_call(CALL_ABI_X32, nr - X32_SYSCALL_BIT);
    return bounded_call(CALL_ABI_X86_64, nr);
}

static __always_inline int saved_syscall_nr(struct pt_regs *regs) {
    return (int)regs->orig_ax;
}

// During a call or at sys_exit. `index` is a constant.
static __always_inline __u64 saved_argument(struct pt_regs *regs, __u32 call, int index) {
    // Loaded one by one: the verifier refuses a load whose address the compiler selects.
    const __u64 native = index == 0   ? READ_ONCE(regs->di)
                         : index == 1 ? READ_ONCE(regs->si)
                         : index == 2 ? READ_ONCE(regs->dx)
                         : index == 3 ? READ_ONCE(regs->r10)
                         : index == 4 ? READ_ONCE(regs->r8)
                                      : READ_ONCE(regs->r9);
    const __u32 i386 = index == 0   ? READ_ONCE(regs->bx)
                       : index == 1 ? READ_ONCE(regs->cx)
                       : index == 2 ? READ_ONCE(regs->dx)
                       : index == 3 ? READ_ONCE(regs->si)
                       : index == 4 ? READ_ONCE(regs->di)
                                    : READ_ONCE(regs->bp);
    return call >> CALL_NR_BITS == CALL_ABI_I386 ? i386 : native;
}

static __always_inline bool takes_syscall_tracepoints(struct task_struct *task) {
    return task->thread_info.syscall_work & SYSCALL_WORK_TRACEPOINT;
}

// Interrupts are off while a call returns, so one that fell due meanwhile arrives just after it.
// The syscall instruction leaves its return address in cx, and the flags in r11.
static __always_inline bool has_just_returned(struct pt_regs *regs) {
    return regs->ip == regs->cx && (__u16)regs->flags == (__u16)regs->r11;
}

// Of the running task. Its name may not be in kallsyms, but BTF gives its place beside the run
// queue.
static __always_inline const void *preempt_count_of(struct task_struct *task, __s64 offset) {
    return (char *)run_queue_of(task) + offset;
}

static __always_inline struct user_registers saved_registers(struct pt_regs *regs) {
    return (struct user_registers){regs->ip, regs->sp, regs->bp, 0};
}

static __always_inline __u64 thread_pointer_of(struct task_struct *task) {
    return task->thread.fsbase;
}

#elif defined(__TARGET_ARCH_arm64)

enum { O_DIRECT = 0200000 };
enum { TIF_SYSCALL_TRACEPOINT = 1 << 10, TIF_32BIT = 1 << 22, ARM_NR_BASE = 0xf0000 };

static __always_inline __u32 identify_call(struct task_struct *task, __u32 nr) {
    if (likely(!(task->thread_info.flags & TIF_32BIT)))
        return bounded_call(CALL_ABI_ARM64, nr);
    if (nr - ARM_NR_BASE < 16)
        return make_call(CALL_ABI_ARM, CALL_NR_ARM_PRIVATE + nr - ARM_NR_BASE);
    return bounded_call(CALL_ABI_ARM, nr);
}

static __always_inline int saved_syscall_nr(struct pt_regs *regs) {
    return regs->syscallno;
}

static __always_inline __u64 saved_argument(struct pt_regs *regs, __u32 call, int index) {
    const __u64 value = index == 0   ? READ_ONCE(regs->orig_x0)
                        : index == 1 ? READ_ONCE(regs->regs[1])
                        : index == 2 ? READ_ONCE(regs->regs[2])
                        : index == 3 ? READ_ONCE(regs->regs[3])
                        : index == 4 ? READ_ONCE(regs->regs[4])
                                     : READ_ONCE(regs->regs[5]);
    return call >> CALL_NR_BITS == CALL_ABI_ARM ? (__u32)value : value;
}

static __always_inline bool takes_syscall_tracepoints(struct task_struct *task) {
    // The field appears when an architecture moves to the generic entry code.
    if (bpf_core_field_exists(task->thread_info.syscall_work))
        return task->thread_info.syscall_work & 1 << 1;
    return task->thread_info.flags & TIF_SYSCALL_TRACEPOINT;
}

static __always_inline bool has_just_returned(struct pt_regs *regs) {
    const __u32 svc = 0xd4000001;
    __u32 before = 0;
    bpf_probe_read_user(&before, sizeof(before), (void *)regs->pc - sizeof(before));
    return before == svc;
}

static __always_inline const void *preempt_count_of(struct task_struct *task, __s64 offset) {
    (void)offset;
    return &task->thread_info.preempt_count;
}

static __always_inline struct user_registers saved_registers(struct pt_regs *regs) {
    return (struct user_registers){regs->pc, regs->sp, regs->regs[29], regs->regs[30]};
}

static __always_inline __u64 thread_pointer_of(struct task_struct *task) {
    return task->thread.uw.tp_value;
}

#else
#error "systoll supports x86-64 and arm64"
#endif

static __always_inline bool has_short_pointers(__u32 call) {
    const __u32 abi = call >> CALL_NR_BITS;
    return abi != CALL_ABI_X86_64 && abi != CALL_ABI_ARM64;
}

// A thread that the kernel runs for a program: io_uring's, or since 6.4 vhost's. It never enters
// user space, and has a copy of the registers of the call that made it.
static __always_inline bool is_worker(struct task_struct *task) {
    // Before 6.4 the second flag's bit meant something else.
    const bool has_user_workers = bpf_core_field_exists(struct kernel_clone_args, user_worker);
    return task->flags & (has_user_workers ? PF_IO_WORKER | PF_USER_WORKER : PF_IO_WORKER);
}

static __always_inline __u64 switches_of(struct task_struct *task) {
    return task->nvcsw + task->nivcsw;
}

static __always_inline __u64 runnable_ns(struct task_struct *task) {
    // CONFIG_SCHED_INFO
    return bpf_core_field_exists(task->sched_info.run_delay) ? task->sched_info.run_delay : 0;
}

// It is an int or a byte, by the release.
static __always_inline bool is_on_cpu(struct task_struct *task) {
    return BPF_CORE_READ_BITFIELD(task, on_cpu);
}

static __always_inline bool is_marked_as_queued(struct task_struct *task) {
    return bpf_core_field_exists(task->sched_info.last_queued) && task->sched_info.last_queued;
}

static __always_inline void read_io(struct task_struct *task, __u64 *io) {
    // CONFIG_TASK_XACCT
    if (!bpf_core_field_exists(task->ioac.syscr))
        return;
    io[IO_READS] = task->ioac.syscr;
    io[IO_WRITES] = task->ioac.syscw;
    io[IO_READ_BYTES] = task->ioac.rchar;
    io[IO_WRITE_BYTES] = task->ioac.wchar;
}

// A clock that advances only while the running task is off the CPU.
//
// exec_start and sum_exec_runtime move together while it runs, so their staleness cancels, and only
// exec_start jumps when it is switched in. exec_start is on a per-CPU clock that leaves out steal
// and interrupt time; adding those back makes it comparable across a migration and keeps them from
// looking like the kernel time of a sleeping call.
static __always_inline __u64 read_off_cpu_clock(struct task_struct *task, struct rq *rq) {
    return READ_ONCE(task->se.exec_start) - READ_ONCE(task->se.sum_exec_runtime) +
           READ_ONCE(rq->clock) - READ_ONCE(rq->clock_task);
}

static __always_inline __u64 off_cpu_clock(struct task_struct *task) {
    // Without CONFIG_FAIR_GROUP_SCHED a task does not lead to its run queue.
    if (!bpf_core_field_exists(task->se.cfs_rq)) {
        if (bpf_core_field_exists(task->sched_info.last_arrival))
            return task->sched_info.last_arrival - task->se.prev_sum_exec_runtime;
        return task->se.exec_start - task->se.sum_exec_runtime;
    }
    struct rq *rq = task->se.cfs_rq->rq;
    const __u64 last_update = READ_ONCE(task->se.exec_start);
    const __u64 reading = read_off_cpu_clock(task, rq);
    // A tick between the loads tears one reading, and cannot also tear the next.
    return likely(READ_ONCE(task->se.exec_start) == last_update) ? reading
                                                                 : read_off_cpu_clock(task, rq);
}

// The time that the task's cgroups have been held back by their CPU limits.
static __always_inline __u64 throttled_ns(struct task_struct *task) {
    // CONFIG_CFS_BANDWIDTH
    if (!bpf_core_field_exists(struct cfs_bandwidth, throttled_time))
        return 0;
    __u64 total_ns = 0;
    struct task_group *group = task->se.cfs_rq->tg;
    for (int depth = 0; depth < 6; depth++, group = group->parent)
        total_ns += group->cfs_bandwidth.throttled_time;  // past the root, a load gives 0
    return total_ns;
}

static __always_inline bool is_short_of_memory(struct task_struct *task) {
    // CONFIG_PSI
    return task->flags & PF_MEMALLOC ||
           (bpf_core_field_exists(task->in_memstall) && BPF_CORE_READ_BITFIELD(task, in_memstall));
}

static __always_inline bool has_seccomp(struct task_struct *task) {
    return bpf_core_field_exists(task->seccomp.mode) && task->seccomp.mode != 0;
}

static __always_inline struct upid *upid_at(struct task_struct *task, __u32 level) {
    return (void *)BPF_CORE_READ(task, thread_pid) + bpf_core_field_offset(struct pid, numbers) +
           (__u64)level * bpf_core_type_size(struct upid);
}

// The task's id in the given pid namespace, or 0 if it is not visible there. The helper for this
// fails for tasks in nested namespaces.
static __always_inline __u32 id_in_namespace(struct task_struct *task, __u32 level, __u64 ns) {
    if (BPF_CORE_READ(task, thread_pid, level) < level)
        return 0;
    struct upid *upid = upid_at(task, level);
    return (__u64)BPF_CORE_READ(upid, ns) == ns ? BPF_CORE_READ(upid, nr) : 0;
}
