// V8's records. All but the types are offsets of fields.
#pragma once

#include "memory_abi.h"

struct v8_layout {
    __s16 frame_context, frame_function;
    __u16 map_type, function_shared;
    __u16 shared_name, shared_script, shared_literal_id;
    __u16 script_id, script_name, script_source;
    __u16 shared_type, script_type;
};

// A reference to an object has its low bit set, and a weak one the next bit too.
ABI_INLINE __u64 v8_field(const struct process_memory *memory, __u64 object, __u64 offset) {
    return object & 1 ? word_at(memory, (object & ~3ULL) + offset) : 0;
}

ABI_INLINE __u16 v8_type_of(const struct process_memory *memory, const struct v8_layout *at,
                            __u64 object) {
    return v8_field(memory, v8_field(memory, object, 0), at->map_type);
}

// Of a SharedFunctionInfo, or else 0. It stays the same when the collector moves that. Each worker
// numbers its scripts anew, so their lengths tell them apart: a string's second word has its hash
// and its length.
ABI_INLINE __u64 v8_mark(const struct process_memory *memory, const struct v8_layout *at,
                         __u64 shared) {
    if (v8_type_of(memory, at, shared) != at->shared_type)
        return 0;
    const __u64 script = v8_field(memory, shared, at->shared_script);
    const __u64 mark = mix(1, (__u32)v8_field(memory, shared, at->shared_literal_id));
    if (v8_type_of(memory, at, script) != at->script_type)
        return mix(mark, shared);
    const __u64 name = v8_field(memory, v8_field(memory, script, at->script_name), 8);
    const __u64 source = v8_field(memory, v8_field(memory, script, at->script_source), 8);
    return mix(mix(mark, v8_field(memory, script, at->script_id)), mix(name, source >> 32));
}
