// Walks HotSpot's frames. Interpreted ones have a frame pointer, and compiled ones a fixed size.
#pragma once

#include "walk.bpf.h"

enum {
    // From an interpreted frame's pointer.
    JVM_CALLERS_SP = -8,
    JVM_METHOD = -24,
    JVM_FREE_SEGMENT = 0xff,
    JVM_MOST_HOPS = 16,
};

// Its place among the heaps; or JVM_CODE_HEAPS.
__noinline __u64 jvm_heap_of(const struct walk *walk, __u64 address) {
    __u64 place = 0;
    for (; walk && place < JVM_CODE_HEAPS; place++) {
        if (address - walk->runtime.jvm.heaps[place].start < walk->runtime.jvm.heaps[place].size)
            break;
    }
    return place;
}

// 0 if there is none.
static __always_inline __u64 jvm_blob_at(const struct walk *walk,
                                         const struct process_memory *memory,
                                         const struct jvm_code_heap *heap) {
    __u64 segment = (walk->at.pc - heap->start) >> heap->segment_bits;
    for (int hop = 0; hop < JVM_MOST_HOPS; hop++) {
        const __u8 back = word_at(memory, heap->segment_map + segment);
        if (back == JVM_FREE_SEGMENT)
            break;
        if (!back)
            return heap->start + (segment << heap->segment_bits) + walk->runtime.jvm.block_blob;
        segment -= back;
    }
    return 0;
}

#if defined(__TARGET_ARCH_x86)

// For code that is interrupted while it builds or takes down its frame. A method begins with a
// store that probes the stack, `push rbp` and `sub rsp`, or else with just the last. It ends with
// `add rsp`, `pop rbp`, a test for a safepoint and `ret`.
static __always_inline void unwind_partial_frame(struct walk *walk,
                                                 const struct process_memory *memory, __u64 blob) {
    enum {
        STORE = 0x89,
        STORE_BYTES = 7,
        POP_RBP = 0x5d,
        RET = 0xc3,
        CMP_RSP = 0xa73b49,
        CMP_BYTES = 7
    };
    const struct jvm_layout *at = &walk->runtime.jvm;
    const __u64 pc = walk->at.pc;
    const struct unwind_rule pushed = {UNWIND_FROM_SP, 16, -8, -16};
    if (pc < word_at(memory, blob + at->blob_code) +
                 (__s32)word_at(memory, blob + at->blob_frame_complete)) {
        const __u64 entry = word_at(memory, blob + at->nmethod_verified_entry);
        const __u64 push = entry + ((__u8)word_at(memory, entry) == STORE ? STORE_BYTES : 0);
        if (pc <= push)
            walk->rule = leaf_rule();
        else if (pc == push + 1)
            walk->rule = pushed;
        walk->rule.fp_offset = 0;
        return;
    }
    const __u64 next = word_at(memory, pc);
    if ((__u8)next == POP_RBP)
        walk->rule = pushed;
    else if ((__u8)next == RET || (next & 0xffffff) == CMP_RSP ||
             (word_at(memory, pc - CMP_BYTES - 1) & 0xffffffff) == ((__u32)CMP_RSP << 8 | POP_RBP))
        walk->rule = leaf_rule();
}

#else

static __always_inline void unwind_partial_frame(struct walk *walk,
                                                 const struct process_memory *memory, __u64 blob) {
    const struct jvm_layout *at = &walk->runtime.jvm;
    if (walk->at.pc < word_at(memory, blob + at->blob_code) +
                          (__s32)word_at(memory, blob + at->blob_frame_complete))
        walk->rule.kind = UNWIND_IMPOSSIBLE;
}

#endif

// Adds the frame that the walk is in, and sets its rule. Returns the caller's stack pointer if that
// rule does not give it.
static __always_inline __u64 add_jvm_frame(struct walk *walk, const struct process_memory *memory,
                                           const struct jvm_code_heap *heap) {
    const struct jvm_layout *at = &walk->runtime.jvm;
    const __u64 pc = walk->at.pc;
    walk->rule = frame_pointer_rule();
    if (pc - at->interpreter_start < at->interpreter_size) {
        const __u64 method = word_at(memory, walk->at.fp + JVM_METHOD);
        const __u64 mark = jvm_mark(memory, at, method);
        add_frame(walk, (struct stack_frame){pc, method, mark, FRAME_JVM_METHOD, 0});
        if (!mark)
            walk->rule.kind = UNWIND_IMPOSSIBLE;
        return word_at(memory, walk->at.fp + JVM_CALLERS_SP);
    }
    const __u64 blob = jvm_blob_at(walk, memory, heap);
    if (!blob) {
        walk->rule.kind = UNWIND_IMPOSSIBLE;
        return 0;
    }
    const __u32 number = word_at(memory, blob + at->nmethod_compile_id);
    add_frame(walk, (struct stack_frame){pc, blob, number, FRAME_JVM_COMPILED, !walk->steps});
    const __s32 words = (__s32)word_at(memory, blob + at->blob_frame_size);
    if (words > 0) {
        walk->rule = (struct unwind_rule){UNWIND_FROM_SP, 8 * words, -8, -16};
        if (!walk->steps)
            unwind_partial_frame(walk, memory, blob);
    } else if (!walk->steps &&
               jvm_heap_of(walk, walk->at.link ?: word_at(memory, walk->at.sp)) < JVM_CODE_HEAPS) {
        walk->rule = leaf_rule();  // a stub has a frame pointer, or no frame at all
    }
    return 0;
}
