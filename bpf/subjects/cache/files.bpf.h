// The bounded table of files and cgroups, with their names. User space retires the light ones.
//
// A file's evictions are the target's from the moment the target adds to it until another process
// does; with --cgroup, so are those of any page charged to the cgroup.
//
// The kernel's table holds 2,048 files and cgroups, or 8,192 when everything is traced. When it is
// half full the lightest are retired. A report lists at most 1,000 files, and `(other)` has the
// rest, so the rows add up to the totals. The totals are counted apart and are exact, with one
// exception: once a target has filled tens of thousands of files, evictions of some light ones
// count only for the host.
#pragma once

#include "cache_abi.h"
#include "folio.bpf.h"
#include "rows.bpf.h"

enum { DEEPEST_PATH = 40 };

ARRAY_MAP(files, struct file_slot, 1, BPF_F_MMAPABLE);
KEYED_MAP(file_of_key, BPF_MAP_TYPE_HASH, struct file_key, __u32, 1);

static __always_inline __u32 known_file_id(const struct file_key *key) {
    const struct file_key copy = *key;  // 6.1 takes no key from a global function's argument
    const __u32 *id = bpf_map_lookup_elem(&file_of_key, &copy);
    return id ? *id : 0;
}

static __always_inline struct file_slot *file_at(__u32 id) {
    return id ? entry(&files, id) : NULL;
}

// Returns whether there was room.
__noinline int append_name(__u32 id, __u64 name) {
    struct file_slot *file = file_at(id);
    if (!file)
        return false;
    __u64 used = READ_ONCE(file->name_size);
    barrier_var(used);
    if (used > NAME_LAST_OFFSET)
        return false;
    const long size = bpf_probe_read_kernel_str(&file->name[used], NAME_PART_SIZE, (void *)name);
    if (size <= 0)
        return false;
    file->name_size = used + size;
    return true;
}

// No lock is held, so a rename during the walk can give a mixed path. Each read is safe.
__noinline int name_file(__u32 id, __u64 inode) {
    struct dentry *dentry = first_dentry((struct inode *)inode);
    for (int depth = 0; dentry && depth < DEEPEST_PATH; depth++) {
        struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
        if (parent == dentry)
            return depth > 0;
        if (!append_name(id, (__u64)BPF_CORE_READ(dentry, d_name.name)))
            break;
        dentry = parent;
    }
    return false;
}

__noinline int name_cgroup(__u32 id, __u64 address) {
    struct cgroup *cgroup = (struct cgroup *)address;
    for (int depth = 0; depth < DEEPEST_PATH; depth++) {
        struct cgroup_subsys_state *parent = BPF_CORE_READ(cgroup, self.parent);
        if (!parent)
            return true;
        if (!append_name(id, (__u64)BPF_CORE_READ(cgroup, kn, name)))
            break;
        cgroup = BPF_CORE_READ(parent, cgroup);
    }
    return false;
}

// `object` is the inode or the cgroup. Returns 0 when there is no room.
__noinline __u32 list_file(const struct file_key *key, __u64 object, __u32 flags) {
    if (!key)
        return 0;
    const __u32 id = pool_take(POOL_FILES, CLAIM_ANY);
    struct file_slot *file = file_at(id);
    if (!file)
        return 0;
    file->key = *key;
    if (!(key->device == CGROUP_DEVICE ? name_cgroup(id, object) : name_file(id, object)))
        flags |= FILE_NAME_CUT;
    const bool listed = !bpf_map_update_elem(&file_of_key, &file->key, &id, BPF_NOEXIST);
    __sync_fetch_and_or(&file->flags, flags | (listed ? FILE_LISTED : FILE_ABANDONED));
    return listed ? id : known_file_id(key);
}

__noinline __u32 cgroup_slot_id(__u64 cgroup) {
    const struct file_key key = {
        .inode = BPF_CORE_READ((struct cgroup *)cgroup, kn, id),
        .device = CGROUP_DEVICE,
    };
    if (!key.inode)
        return 0;
    const __u32 id = known_file_id(&key);
    return id ? id : list_file(&key, cgroup, 0);
}
