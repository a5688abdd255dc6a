// HotSpot's records. The short fields are offsets.
#pragma once

#include "memory_abi.h"

enum { JVM_CODE_HEAPS = 3 };

// Compiled code is in blocks of whole segments. The map has a byte for each segment: how far back
// to go for the start of its block.
struct jvm_code_heap {
    __u64 start;
    __u64 size;
    __u64 segment_map;
    __u64 segment_bits;
};

struct jvm_layout {
    struct jvm_code_heap heaps[JVM_CODE_HEAPS];
    __u64 interpreter_start;
    __u64 interpreter_size;
    __u16 block_blob;
    __u16 blob_frame_size, blob_frame_complete, blob_code;
    __u16 nmethod_compile_id, nmethod_verified_entry;
    __u16 method_const, const_pool, const_name_index, pool_class, pool_entries, class_name;
};

struct jvm_symbols {
    __u64 class_name;
    __u64 method_name;
};

ABI_INLINE struct jvm_symbols jvm_symbols_of(const struct process_memory *memory,
                                             const struct jvm_layout *at, __u64 method) {
    const __u64 fixed = word_at(memory, method + at->method_const);
    const __u64 pool = word_at(memory, fixed + at->const_pool);
    const __u64 name_index = (__u16)word_at(memory, fixed + at->const_name_index);
    const struct jvm_symbols symbols = {
        word_at(memory, word_at(memory, pool + at->pool_class) + at->class_name),
        word_at(memory, pool + at->pool_entries + 8 * name_index)};
    return symbols;
}

// A Symbol begins with a count of references, a random hash, its length and its text. The mark is 0
// if this is no method.
ABI_INLINE __u64 jvm_mark(const struct process_memory *memory, const struct jvm_layout *at,
                          __u64 method) {
    const struct jvm_symbols symbols = jvm_symbols_of(memory, at, method);
    if (!symbols.class_name || !symbols.method_name)
        return 0;
    return mix(mix(symbols.class_name, word_at(memory, symbols.class_name) >> 16),
               mix(symbols.method_name, word_at(memory, symbols.method_name) >> 16));
}
