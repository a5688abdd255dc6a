// V8 keeps frame pointers, and a JavaScript frame has its function.
#pragma once

#include "walk.bpf.h"

// Follows the native frame of code that V8 made. That code may have no frame of its own, and is
// then counted under the function that it works for.
static __always_inline void add_v8_frame(struct walk *walk, const struct process_memory *memory) {
    const struct v8_layout *at = &walk->runtime.v8;
    // Other frames have a small integer in place of a context.
    if (!(word_at(memory, walk->at.fp + at->frame_context) & 1))
        return;
    const __u64 function = word_at(memory, walk->at.fp + at->frame_function);
    const __u64 shared = v8_field(memory, function, at->function_shared);
    const __u64 mark = v8_mark(memory, at, shared);
    if (!mark)
        return;
    const __u64 pc = walk->at.pc - (walk->steps != 0);
    const __u32 code = walk->code.file ? 0 : mix(0, word_at(memory, pc)) | 1;
    if (walk->steps || code)
        walk->stack.depth--;
    add_frame(walk, (struct stack_frame){pc, shared, mark, FRAME_V8, code});
}
