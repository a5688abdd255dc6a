// How native code is unwound. User space works out the rules from .eh_frame or Go's table, a part
// of a file at a time, as the probes ask for them.
#pragma once

#include "abi.h"

enum unwind_kind {
    UNWIND_UNDESCRIBED,  // by its file, so frame pointers are tried
    UNWIND_FROM_SP,
    UNWIND_FROM_FP,
    UNWIND_TO_OTHER_STACK,  // as the last, but the caller may be at a lower address
    UNWIND_OUTERMOST,
    UNWIND_IMPOSSIBLE,
};

// How to find the caller. The last two offsets are from the frame's address.
struct unwind_rule {
    __u32 kind;
    __s32 frame_offset;
    __s32 return_offset;  // 0 if the return address is still in the link register
    __s32 fp_offset;      // 0 if the frame pointer has not been saved
};

ABI_INLINE struct unwind_rule frame_pointer_rule(void) {
    const struct unwind_rule rule = {UNWIND_FROM_FP, 16, -8, -16};
    return rule;
}

// For a function that has put nothing on the stack.
ABI_INLINE struct unwind_rule leaf_rule(void) {
#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)
    const struct unwind_rule rule = {UNWIND_FROM_SP, 8, -8, 0};
#else
    const struct unwind_rule rule = {UNWIND_FROM_SP, 0, 0, 0};
#endif
    return rule;
}

enum {
    CODE_CHUNK_BITS = 16,
    UNWIND_RULES = 1 << 13,  // that differ
    ROWS_PER_BLOCK = 240,    // with the kernel's header, 1 KiB
    ROW_BLOCKS = 1 << 13,
    MOST_CODE_CHUNKS = 1 << 13,
    VDSO_FILE = 1,
};

// A row holds from its offset in the chunk up to the next row's.
struct unwind_row {
    __u16 offset;
    __u16 rule;
};

struct row_block {
    struct unwind_row rows[ROWS_PER_BLOCK];
};

struct code_chunk_key {
    __u64 file;
    __u64 number;  // by its offset in the file
};

struct code_chunk {
    __u32 first_row;  // whose offset is 0, and which begins a block
    __u32 rows;
    __u32 is_engine;  // the file is a language's virtual machine
};
