// Gives objects their ids, and sends user space the name behind each. See use_abi.h.
#pragma once

#include "targets.bpf.h"
#include "use_abi.h"

enum { DEEPEST_NAME = 256, HASH_BLOCK = 128 };

// Where a name is put together. One program can preempt another, so each has a buffer of its own.
enum scratch_id {
    SCRATCH_ENTRY,
    SCRATCH_RETURN,
    SCRATCH_CENSUS,
    SCRATCH_LOCK,
    SCRATCH_RING,
    SCRATCH_FAULT,
    SCRATCH_SWITCH,
    SCRATCH_TICK,
    SCRATCH_BUFFERS
};

struct scratch_buffer {
    __u64 random;
    struct name_message message;
    // How far a walk to the root has come, and where it ends.
    struct dentry *dentry;
    struct mount *mount;
    struct dentry *root;
    struct mount *root_mount;
};

KEYED_MAP(scratch_buffers, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct scratch_buffer,
          SCRATCH_BUFFERS);
ARRAY_MAP(named_objects, struct named_objects, 1, BPF_F_MMAPABLE);

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, USE_RING_BYTES);
} use_ring SEC(".maps");

static __always_inline __u64 object_id(__u64 hash) {
    return (hash | ID_HASHED) & ~(__u64)ID_OF_PATH;
}

// An id is in one of two neighbouring places.
static __always_inline __u64 place_of_name(__u64 id) {
    return (id >> 8) % (NAMED_OBJECTS / 2) * 2;
}

static __always_inline bool is_named(__u64 id) {
    struct named_objects *named = entry(&named_objects, 0);
    return named &&
           (named->ids[place_of_name(id)] == id || named->ids[place_of_name(id) + 1] == id);
}

// Follows a message of that size. Waking user space costs the target an interrupt, so it is done
// only as the ring passes each eighth.
static __always_inline void wake_reader_if_due(__u64 size) {
    const __u64 unread = bpf_ringbuf_query(&use_ring, BPF_RB_AVAIL_DATA);
    if (unread >= USE_RING_BYTES / 8 && unread % (USE_RING_BYTES / 8) < size + 16)
        post(MESSAGE_USES_WAITING, 0, 0);
}

// Names leave some of the ring to uses, whose objects have been named already.
static __always_inline bool has_room_for_names(void) {
    return bpf_ringbuf_query(&use_ring, BPF_RB_AVAIL_DATA) < USE_RING_BYTES / 4 * 3;
}

// Submits the name in this CPU's scratch buffer. Returns the id, or an unnamed one if it is lost.
__noinline __u64 send_name(__u32 scratch_id, __u64 id) {
    struct scratch_buffer *scratch = entry(&scratch_buffers, scratch_id);
    struct named_objects *named = entry(&named_objects, 0);
    const __u64 unnamed = OBJECT_UNNAMED | (id & ID_OF_PATH);
    if (!scratch || !named || !has_room_for_names())
        return unnamed;
    __u64 size = scratch->message.size + offsetof(struct name_message, text);
    barrier_var(size);
    scratch->message.id = id;
    if (size > sizeof(scratch->message) ||
        bpf_ringbuf_output(&use_ring, &scratch->message, size, BPF_RB_NO_WAKEUP))
        return unnamed;
    wake_reader_if_due(size);
    named->ids[place_of_name(id) + 1] = named->ids[place_of_name(id)];
    named->ids[place_of_name(id)] = id;
    return id;
}

// Work that the calibration does not cover is timed, so that it is never taken for the program's.
static __always_inline void book_probe_time(struct thread_slot *thread, __u64 ns) {
    thread->usage[USAGE_EVENT_PROBE_NS] += ns;
    if (is_window_open())
        thread->window.event_probe_ns += ns;
    spend(GROUP_SYSCALLS, ns);
}

// The run stands for 2^`weight_bits` of its kind.
__noinline int book_time_since(__u64 start_ns, __u32 weight_bits) {
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 id = 0;
    struct thread_slot *thread = hinted_thread(task, &id);
    barrier_var(
        thread);  // or the compiler repeats the test in a way that the verifier cannot follow
    if (!thread || is_systoll(task))
        return 0;
    const __u64 ns = bpf_ktime_get_ns() - start_ns;
    book_probe_time(thread, weight_bits
                                ? clamp_to((__s64)(ns - control.costs.clock_ns), LONGEST_RUN_NS)
                                      << weight_bits
                                : ns);
    return 0;
}

// Of one block of the scratch buffer. A function of its own is verified once, not for each block.
__noinline __u64 hash_block(__u32 scratch_id, __u64 offset, __u64 hash) {
    struct scratch_buffer *scratch = entry(&scratch_buffers, scratch_id);
    if (!scratch || offset >= LONGEST_PATH)
        return 0;
    const __u64 *words = (const __u64 *)&scratch->message.text[offset];
    __s64 left = (__s64)(scratch->message.size - offset);
    for (int i = 0; i < HASH_BLOCK / 8 && left > 0; i++, left -= 8)
        hash = mix(hash, words[i]);
    return hash;
}

// Pads the text to whole words, for hashing.
static __always_inline void end_text(struct name_message *message, __u64 size) {
    message->size = size;
    *(__u64 *)&message->text[size] = 0;
}

// A path as the running task gave it. OBJECT_NONE if it is empty.
__noinline __u64 identify_path(__u64 address, __u32 scratch_id) {
    struct scratch_buffer *scratch = entry(&scratch_buffers, scratch_id);
    if (!scratch || !address)
        return OBJECT_NONE;
    // Two clock reads would cost a third as much again, so a few runs stand for the rest.
    const __u64 start_ns = is_drawn_for_timing(&scratch->random) ? bpf_ktime_get_ns() : 0;
    const long size =
        bpf_probe_read_user_str(scratch->message.text, LONGEST_PATH + 1, (void *)address);
    if (size <= 1 || size > LONGEST_PATH + 1)
        return size < 0 ? PATH_UNREADABLE : OBJECT_NONE;
    scratch->message.kind = MESSAGE_PATH;
    end_text(&scratch->message, size - 1);
    __u64 id = 0;
    for (__u32 at = 0; at < LONGEST_PATH && at < READ_ONCE(scratch->message.size); at += HASH_BLOCK)
        id = hash_block(scratch_id, at, id);
    id = object_id(id) | ID_OF_PATH;
    if (!is_named(id))
        id = send_name(scratch_id, id);
    if (start_ns)
        book_time_since(start_ns, TIMED_RUN_BITS);
    return id;
}

static __always_inline struct mount *mount_of(struct vfsmount *inner) {
    return (struct mount *)((char *)inner - bpf_core_field_offset(struct mount, mnt));
}

// One step towards the root. Returns whether there are more. No lock is held, so a rename during
// the walk can give a mixed path; each read is safe.
__noinline int climb(__u32 scratch_id) {
    struct scratch_buffer *scratch = entry(&scratch_buffers, scratch_id);
    if (!scratch)
        return false;
    struct name_message *message = &scratch->message;
    struct dentry *dentry = scratch->dentry;
    struct mount *mount = scratch->mount;
    if (dentry == scratch->root && mount == scratch->root_mount) {
        message->file.flags = NAME_WHOLE;
        return false;
    }
    if (dentry == PEEK(mount, mnt.mnt_root)) {
        scratch->dentry = PEEK(mount, mnt_mountpoint);
        scratch->mount = PEEK(mount, mnt_parent);
        message->file.flags = scratch->mount == mount ? NAME_WHOLE : 0;
        return scratch->mount != mount;
    }
    const void *part = PEEK(dentry, d_name.name);
    __u64 used = message->size;
    barrier_var(used);
    if (used > LONGEST_PATH)
        return false;
    const long size = bpf_probe_read_kernel_str(&message->text[used], NAME_PART_SIZE, part);
    if (size <= 0)
        return false;
    message->size = used + size;
    scratch->dentry = PEEK(dentry, d_parent);
    message->file.flags = scratch->dentry == dentry ? NAME_ROOTLESS : 0;
    return scratch->dentry != dentry;
}

// `fs` is the fs_struct of the task that has the file open.
__noinline __u64 name_open_file(__u64 id, __u64 address, __u64 path, __u64 fs, __u32 scratch_id) {
    struct scratch_buffer *scratch = entry(&scratch_buffers, scratch_id);
    if (!scratch || !has_room_for_names())
        return OBJECT_UNNAMED;
    const __u64 start_ns = bpf_ktime_get_ns();
    struct file *file = (struct file *)address;
    struct inode *inode = PEEK(file, f_inode);
    struct super_block *filesystem = PEEK(inode, i_sb);
    scratch->message.kind = MESSAGE_FILE;
    scratch->message.size = scratch->message.file.flags = 0;
    scratch->message.file.inode = PEEK(inode, i_ino);
    scratch->message.file.device = PEEK(inode, i_rdev);
    scratch->message.file.size = PEEK(inode, i_size);
    scratch->message.file.mode = PEEK(inode, i_mode);
    scratch->message.file.magic = PEEK(filesystem, s_magic);
    scratch->dentry = PEEK((struct path *)path, dentry);
    scratch->mount = mount_of(PEEK((struct path *)path, mnt));
    scratch->root = PEEK((struct fs_struct *)fs, root.dentry);
    scratch->root_mount = mount_of(PEEK((struct fs_struct *)fs, root.mnt));
    for (int depth = 0; depth < DEEPEST_NAME && climb(scratch_id); depth++)
        continue;
    id = send_name(scratch_id, id);
    book_time_since(start_ns, 0);
    return id;
}
