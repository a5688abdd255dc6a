// Walks a user stack by rules that user space works out from .eh_frame or Go's table, one place at
// a time, as they turn out to be needed. So frame pointers are not needed, and no stack is copied:
// only return addresses and saved frame pointers are read.
#pragma once

#include "folio.bpf.h"
#include "inspect.bpf.h"

enum { VM_EXEC = 4, POINTER_SIGNATURE_BITS = 16 };

// As UNWIND_FROM_FP, but the caller is on another stack, which may be at a lower address.
enum { UNWIND_TO_OTHER_STACK = UNWIND_IMPOSSIBLE + 1 };

// Stands for a zero that a chain of frame pointers led to. Any other zero in that register says
// nothing, since code without frame pointers keeps data there.
#define END_OF_CHAIN (0xe0cULL << 52)

KEYED_MAP(unwind_rules, BPF_MAP_TYPE_LRU_HASH, struct code_place, struct unwind_rule, 16384);
KEYED_MAP(named_files, BPF_MAP_TYPE_LRU_HASH, struct file_key, __u8, 2048);

const volatile __u32 page_bits;

struct found_code {
    __u64 address;
    __u64 inode;
    __u64 offset;
    __u64 executable;
};

static long note_mapping(struct task_struct *task, struct vm_area_struct *area,
                         struct found_code *found) {
    (void)task;
    found->executable = area->vm_flags & VM_EXEC;
    found->inode = (__u64)BPF_CORE_READ(area, vm_file, f_inode);
    found->offset = found->address - area->vm_start + (area->vm_pgoff << page_bits);
    return 0;
}

// User space can then find the file even when the process has gone.
__noinline int name_code_file(__u64 address) {
    struct inode *inode = (struct inode *)address;
    struct workbench *bench = entry(&workbench, 0);
    if (!bench)
        return 0;
    const __u8 yes = 1;
    bench->file.head.kind = EVENT_CODE_FILE;
    write_path((__u64)first_dentry(inode));
    if (send(&bench->file, sizeof(bench->file), true))
        bpf_map_update_elem(&named_files, &bench->file.key, &yes, BPF_ANY);
    return 0;
}

// Gives zero if it fails.
static __always_inline bool read_word(__u64 *word, __u64 address) {
    return !bpf_probe_read_user(word, sizeof(*word), (void *)address);
}

// Returns whether there is a caller. If not, the stack is whole or it is cut short.
static __always_inline bool go_to_caller(struct workbench *bench, struct unwind_rule rule) {
    struct user_registers *at = &bench->registers;
    const bool switches = rule.kind == UNWIND_TO_OTHER_STACK;
    const bool by_fp = rule.kind == UNWIND_FROM_FP || switches;
    if (rule.kind == UNWIND_OUTERMOST || (by_fp && at->fp == END_OF_CHAIN)) {
        bench->stack.whole = true;
        return false;
    }
    const __u64 frame = (by_fp ? at->fp : at->sp) + rule.frame_offset;
    if (rule.kind == UNWIND_IMPOSSIBLE || (frame < at->sp && !switches))
        return false;
    at->pc = at->link;
    if (rule.return_offset && !read_word(&at->pc, frame + rule.return_offset))
        return false;
    at->pc = at->pc << POINTER_SIGNATURE_BITS >> POINTER_SIGNATURE_BITS;
    if (rule.fp_offset && read_word(&at->fp, frame + rule.fp_offset) && by_fp && !at->fp)
        at->fp = END_OF_CHAIN;
    at->sp = frame;
    at->link = 0;
    return true;
}

// Adds the frame that the workbench's registers are in. Returns whether there may be another.
__noinline int add_frame(__u64 depth) {
    struct workbench *bench = entry(&workbench, 0);
    barrier_var(depth);
    // Older verifiers check a global function that nothing calls, and 5.15 has no bpf_find_vma.
    if (!settings.stacks || !bench || depth >= MOST_FRAMES)
        return false;
    // Just before the address is the instruction that made the call.
    struct found_code found = {.address = bench->registers.pc - 1};
    if (bpf_find_vma(bpf_get_current_task_btf(), found.address, note_mapping, &found, 0) ||
        !found.executable)
        return false;
    struct inode *inode = (struct inode *)found.inode;
    struct stack_frame *frame = &bench->stack.frames[depth];
    *frame = (struct stack_frame){.address = found.address};
    bench->stack.depth = depth + 1;
    if (!inode)
        return go_to_caller(bench, (struct unwind_rule){UNWIND_FROM_FP, 16, -8, -16});

    bench->file.key =
        (struct file_key){BPF_CORE_READ(inode, i_ino), BPF_CORE_READ(inode, i_sb, s_dev),
                          BPF_CORE_READ(inode, i_generation)};
    frame->place = (struct code_place){bench->file.key, found.offset};
    const struct unwind_rule *rule = bpf_map_lookup_elem(&unwind_rules, &frame->place);
    if (rule)
        return go_to_caller(bench, *rule);
    if (!bpf_map_lookup_elem(&named_files, &bench->file.key))
        name_code_file(found.inode);
    bench->stack.unruled |= 1ULL << depth;
    // Most syscall wrappers are leaves. A wrong guess lands outside any code, and ends the walk.
    return depth == 0 && go_to_caller(bench, LEAF_RULE);
}
