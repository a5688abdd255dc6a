// Sends the arguments of an interpreter to user space, which keeps only the name of its script.
// Nothing else could name the script of a process that is gone before the next Sample.
#pragma once

#include "maps.bpf.h"

static __always_inline bool is_interpreter(struct task_struct *task) {
    const __u32 start = *(const __u32 *)task->group_leader->comm;
    for (int i = 0; i < INTERPRETERS; i++) {
        if ((start & settings.interpreter_masks[i]) == settings.interpreter_words[i])
            return true;
    }
    return false;
}

// For the running task. These messages leave half the mailbox to the others, and wait to be read
// until there are many.
__noinline int announce_command(__u32 process_id) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct mm_struct *memory = task->mm;
    if (!memory || !is_interpreter(task))
        return 0;
    const __u64 unread = bpf_ringbuf_query(&mailbox, BPF_RB_AVAIL_DATA);
    struct command_message *message =
        unread < MAILBOX_BYTES / 2 ? bpf_ringbuf_reserve(&mailbox, sizeof(*message), 0) : NULL;
    if (!message)
        return 0;
    const __u64 start = BPF_CORE_READ(memory, arg_start);
    __u64 size = BPF_CORE_READ(memory, arg_end) - start;
    barrier_var(size);
    if (size > COMMAND_BYTES)
        size = COMMAND_BYTES;
    message->head = (struct message){MESSAGE_COMMAND, 0, process_id};
    bpf_probe_read_kernel(message->comm, COMM_SIZE, task->group_leader->comm);
    message->size = bpf_probe_read_user(message->words, size, (void *)start) ? 0 : size;
    bpf_ringbuf_submit(message,
                       unread > MAILBOX_BYTES / 4 ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
    return 0;
}
