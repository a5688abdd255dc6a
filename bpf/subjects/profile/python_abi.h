// CPython's records. All but the addresses are offsets of fields.
#pragma once

#include "memory_abi.h"

struct python_offsets {
    __u32 runtime_interpreters;
    __u32 interpreter_next, interpreter_threads;
    __u32 thread_next, thread_interpreter, thread_id, thread_frame;
    __u32 has_cframes;  // in 3.11 and 3.12, `thread_frame` leads to the frame through one
    __u32 cframe_frame;
    __u32 frame_previous, frame_code, frame_instruction;
    __u32 frame_owner;  // 0 before 3.11
    __u32 code_name, code_qualified_name, code_file, code_first_line, code_lines;
    __u32 code_units;  // 0 before 3.11, since when a frame has the instruction's address
    __u32 object_type, string_length, string_state, string_text, bytes_size, bytes_data;
    __u32 interpreter_collector, collector_collecting;
    __u32 gil_holder;  // in the runtime, or since 3.12 in the interpreter
};

struct python_layout {
    struct python_offsets at;
    __u64 runtime;
    __u64 eval_start;  // of the function that runs Python code
    __u64 eval_size;
    __u64 has_gil_in_interpreter;
};

// The first bytes of the name of an object's type, which follows the type's size. Its address is no
// guide, since a program that embeds Python may have a copy of the type.
ABI_INLINE __u32 python_type_of(const struct process_memory *memory,
                                const struct python_offsets *at, __u64 object) {
    return word_at(memory,
                   word_at(memory, word_at(memory, object + at->object_type) + at->bytes_size + 8));
}

enum {
    PYTHON_CODE = 'c' | 'o' << 8 | 'd' << 16 | 'e' << 24,
    PYTHON_STRING = 's' | 't' << 8 | 'r' << 16
};

// Its length and its last 64 bytes.
ABI_INLINE __u64 python_string_mark(const struct process_memory *memory,
                                    const struct python_offsets *at, __u64 string) {
    const __u64 length = word_at(memory, string + at->string_length);
    __u64 mark = length;
    for (__u64 back = 8; back <= 64 && back < length + 8; back += 8)
        mark = mix(mark, word_at(memory, string + at->string_text + length - back));
    return mark;
}

// A function's name is interned, so its hash has been worked out. That follows the length.
ABI_INLINE __u64 python_mark(const struct process_memory *memory, const struct python_offsets *at,
                             __u64 code) {
    const __u64 name = word_at(memory, code + at->code_name);
    __u64 mark = mix(code, word_at(memory, name + at->string_length + 8));
    mark = mix(mark, (__u32)word_at(memory, code + at->code_first_line));
    mark = mix(mark,
               word_at(memory, word_at(memory, code + at->code_qualified_name) + at->string_text));
    return mix(mark, python_string_mark(memory, at, word_at(memory, code + at->code_file)));
}
