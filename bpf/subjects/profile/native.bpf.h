// Finds the file that an address is in, and the rule for unwinding from there.
#pragma once

#include "file_paths.bpf.h"
#include "folio.bpf.h"
#include "mappings.bpf.h"
#include "walk.bpf.h"

enum { VM_EXEC = 4 };
// A known place is one word: a hash, these bits, and its rule's number.
enum {
    PLACE_IS_KNOWN = 1 << 16,
    PLACE_IN_ENGINE = 1 << 17,
    PLACE_BITS = 18,
    KNOWN_PLACES = 1 << 12
};

// It takes memory as entries are added. Before Linux 6.1 a timer's program cannot use one.
#define GROWING_MAP(name, key_type, value_type, entries) \
    MAP(name, BPF_MAP_TYPE_HASH, key_type, value_type, entries, BPF_F_NO_PREALLOC)

ARRAY_MAP(unwind_rules, struct unwind_rule, UNWIND_RULES, BPF_F_MMAPABLE);
ARRAY_MAP(known_places, __u64, KNOWN_PLACES, BPF_F_MMAPABLE);
GROWING_MAP(unwind_rows, __u32, struct row_block, ROW_BLOCKS);
GROWING_MAP(code_chunks, struct code_chunk_key, struct code_chunk, MOST_CODE_CHUNKS);
KEYED_MAP(wanted_chunks, BPF_MAP_TYPE_LRU_HASH, struct code_chunk_key, __u8, 1024);

const volatile __u32 page_bits;

static __always_inline struct file_key key_of_code(struct inode *inode) {
    return (struct file_key){PEEK(inode, i_ino), PEEK(PEEK(inode, i_sb), s_dev),
                             PEEK(inode, i_generation)};
}

// Returns whether there is code at the address.
__noinline int find_code(struct walk *walk, __u64 address) {
    if (!walk)
        return false;
    struct mapped_code *code = &walk->code;
    struct mm_struct *mm = (struct mm_struct *)walk->mm;
    struct vm_area_struct *area = (struct vm_area_struct *)find_mapping(mm, address);
    code->start = PEEK(area, vm_start);
    code->size = PEEK(area, vm_flags) & VM_EXEC ? PEEK(area, vm_end) - code->start : 0;
    struct file *file = PEEK(area, vm_file);
    code->open_file = (__u64)file;
    if (file) {
        struct inode *inode = PEEK(file, f_inode);
        const struct file_key key = key_of_code(inode);
        code->offset = PEEK(area, vm_pgoff) << page_bits;
        // A file that is written over keeps its key, but seldom its size.
        code->file =
            mix(mix(key.inode, (__u64)key.device << 32 | key.generation), PEEK(inode, i_size));
    } else {
        code->offset = 0;
        code->file = code->start == (__u64)PEEK(mm, context.vdso) ? VDSO_FILE : 0;
    }
    return address - code->start < code->size;
}

__noinline int ask_for_rules(struct walk *walk, __u64 address) {
    if (!walk)
        return 0;
    struct rules_event *request = &walk->request;
    struct file *file = (struct file *)walk->code.open_file;
    const struct code_chunk_key key = request->chunk;  // before 6.2, a key has to be on the stack
    const __u8 yes = true;
    if (bpf_map_lookup_elem(&wanted_chunks, &key))
        return 0;
    request->kind = EVENT_RULES_WANTED;
    request->pid = walk->stack.pid;
    request->image = walk->stack.image;
    request->address = address;
    request->offset = address - walk->code.start + walk->code.offset;
    struct inode *inode = PEEK(file, f_inode);
    struct dentry *dentry = PEEK(file, f_path.dentry);
    request->file = key_of_code(inode);
    // It may have other names. Before 6.7, though, one below an overlay has the overlay's path.
    write_path(&request->path,
               (__u64)(PEEK(dentry, d_sb) == PEEK(inode, i_sb) ? dentry : first_dentry(inode)));
    // First, since user space takes the entry away when it has answered.
    bpf_map_update_elem(&wanted_chunks, &key, &yes, BPF_ANY);
    if (!send(request, sizeof(*request), true))
        bpf_map_delete_elem(&wanted_chunks, &key);
    return 0;
}

// The offset is in the low half, and the rule in the high one.
__noinline __u32 unwind_row_at(__u32 index) {
    const struct row_block *block = entry(&unwind_rows, index / ROWS_PER_BLOCK);
    __u64 place = index % ROWS_PER_BLOCK;
    barrier_var(place);
    return block && place < ROWS_PER_BLOCK ? *(const __u32 *)&block->rows[place] : 0;
}

// For an offset in the walk's file, as the low bits of a known place. If it is not known yet, this
// asks for it and returns 0.
static __always_inline __u64 search_for_rule(struct walk *walk, __u64 address, __u64 offset) {
    const struct code_chunk_key key = {walk->code.file, offset >> CODE_CHUNK_BITS};
    const struct code_chunk *chunk = bpf_map_lookup_elem(&code_chunks, &key);
    if (!chunk) {
        walk->stack.flags |= STACK_LACKS_RULES;
        walk->request.chunk = key;
        ask_for_rules(walk, address);
        return 0;
    }
    // A binary search. Each branch would multiply the verifier's paths.
    __u64 first = chunk->first_row;
    __u64 rows = chunk->rows;
    for (int step = 0; step < CODE_CHUNK_BITS && rows > 1; step++) {
        const __u64 half = rows / 2;
        __s64 distance = (__s64)(__u16)offset - (__u16)unwind_row_at(first + half);
        barrier_var(distance);
        __u64 is_before = distance >> 63;
        barrier_var(is_before);
        first += half & ~is_before;
        rows -= half;
    }
    return unwind_row_at(first) >> 16 | PLACE_IS_KNOWN | (chunk->is_engine ? PLACE_IN_ENGINE : 0);
}

// Samples are so far apart that each step of a search misses the CPU's caches, so its result is
// kept.
static __always_inline bool find_rule(struct walk *walk, __u64 address, __u64 offset) {
    const __u64 hash = mix(mix(walk->code.file, offset), 0);
    __u64 *kept = entry(&known_places, hash % KNOWN_PLACES);
    if (!kept)
        return false;
    __u64 place = READ_ONCE(*kept);
    if ((place ^ hash) >> PLACE_BITS) {
        place = search_for_rule(walk, address, offset);
        if (!place)
            return false;
        *kept = hash >> PLACE_BITS << PLACE_BITS | place;
    }
    if (place & PLACE_IN_ENGINE && walk->runtime.kind == RUNTIME_NONE)
        walk->stack.flags |= STACK_LACKS_RUNTIME;
    const struct unwind_rule *rule = entry(&unwind_rules, (__u16)place);
    if (rule)
        walk->rule = *rule;
    return true;
}

enum native_frame { NO_CODE, DESCRIBED_CODE, UNDESCRIBED_CODE };

// Adds the frame that the walk is in, and sets its rule. Returns a native_frame.
__noinline int add_native_frame(struct walk *walk) {
    if (!walk)
        return NO_CODE;
    // Just before a return address is the instruction that made the call.
    const __u64 address = walk->at.pc - (walk->steps || !walk->is_interrupted);
    const struct mapped_code *code = &walk->code;
    if (address - code->start >= code->size && !find_code(walk, address))
        return NO_CODE;
    const __u64 offset = address - code->start + code->offset;
    add_frame(walk, (struct stack_frame){address, code->file, offset,
                                         code->file ? FRAME_IN_FILE : FRAME_ANONYMOUS, 0});
    walk->rule.kind = UNWIND_UNDESCRIBED;
    // Most syscall wrappers are leaves. A wrong guess lands outside any code, and ends the walk.
    if (code->file && !find_rule(walk, address, offset) && !walk->steps && !walk->is_interrupted)
        walk->rule = leaf_rule();
    if (walk->rule.kind != UNWIND_UNDESCRIBED)
        return DESCRIBED_CODE;
    walk->rule = frame_pointer_rule();
    return UNDESCRIBED_CODE;
}
