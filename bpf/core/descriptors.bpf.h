// Finds the objects that a call's arguments name. That is done as it enters, since by its return
// the descriptor may have been closed, or be another file's.
#pragma once

#include "sockets.bpf.h"

// The dentry, its mount and the task's root decide the path. The other fields change when the file
// is renamed, or when its memory or its inode number goes to another file.
static __always_inline __u64 identify_file_at(struct task_struct *task, struct file *file,
                                              struct path *path, struct inode *inode,
                                              enum scratch_id scratch_id) {
    __u64 hash = PEEK(inode, i_ino);
    hash = mix(hash ^ (__u64)PEEK(inode, i_generation) << 32, (__u64)PEEK(file, f_op));
    barrier_var(
        hash);  // or the compiler keeps every field, on a stack that Linux 6.1 finds too deep
    struct dentry *dentry = PEEK(path, dentry);
    hash = mix(hash + (__u64)dentry, PEEK(dentry, d_name.hash_len));
    barrier_var(hash);
    struct dentry *parent = PEEK(dentry, d_parent);
    struct mount *mount = mount_of(PEEK(path, mnt));
    hash = mix(hash + (__u64)mount, PEEK(parent, d_name.hash_len));
    barrier_var(hash);
    struct fs_struct *fs = (struct fs_struct *)peek(&task->fs);
    hash += (__u64)PEEK(mount, mnt_mountpoint);
    const __u64 id = object_id(mix(hash, (__u64)PEEK(fs, root.dentry)));
    return likely(is_named(id))
               ? id
               : name_open_file(id, (__u64)file, (__u64)path, (__u64)fs, scratch_id);
}

static __always_inline __u64 identify_file(struct task_struct *task, struct file *file,
                                           struct inode *inode, enum scratch_id scratch_id) {
    return identify_file_at(task, file, &file->f_path, inode, scratch_id);
}

// Null unless the file is an open socket.
static __always_inline struct socket *socket_of(struct file *file, struct inode *inode) {
    return (PEEK(inode, i_mode) & S_IFMT) == S_IFSOCK ? PEEK(file, private_data) : NULL;
}

static __always_inline __u64 identify_open_file(struct task_struct *task, struct file *file,
                                                enum scratch_id scratch_id) {
    struct inode *inode = PEEK(file, f_inode);
    struct socket *socket = socket_of(file, inode);
    return socket ? identify_socket((__u64)socket, scratch_id, 0, 0, false)
                  : identify_file(task, file, inode, scratch_id);
}

static __always_inline __u64 identify_descriptor(struct task_struct *task, __u32 fd,
                                                 enum scratch_id scratch_id) {
    struct file *file = file_of_task(task, fd);
    return likely(file) ? identify_open_file(task, file, scratch_id) : OBJECT_NOT_OPEN;
}

__noinline __u64 identify_own_descriptor(__u32 fd, __u32 scratch_id) {
    return identify_descriptor(bpf_get_current_task_btf(), fd, scratch_id);
}

// The argument whose place is in that field of `roles`.
static __always_inline __u64 argument_for(struct pt_regs *regs, __u32 call, __u32 roles,
                                          enum call_role field) {
    const __u32 place = (roles & field) / (field & -field);
    const __u64 first = saved_argument(regs, call, 0);
    const __u64 second = saved_argument(regs, call, 1);
    const __u64 third = saved_argument(regs, call, 2);
    const __u64 fifth = saved_argument(regs, call, 4);
    return place == 1 ? first : place == 2 ? second : place == 3 ? third : fifth;
}

// For a call that has a peer's address among its arguments. OBJECT_NONE unless it is on a socket.
__noinline __u64 identify_addressed(__u32 call, __u32 scratch_id) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
    const __u32 roles = roles_of(call);
    const __u32 fd = saved_argument(regs, call, 0);
    struct file *file = file_of_task(task, fd);
    struct socket *socket = file ? socket_of(file, PEEK(file, f_inode)) : NULL;
    if (!socket)
        return OBJECT_NONE;
    __u64 given = saved_argument(regs, call, 1);
    __u32 size = saved_argument(regs, call, 2);
    if (roles & ROLE_SENDS_TO) {
        given = saved_argument(regs, call, 4);
        size = saved_argument(regs, call, 5);
    } else if (roles & ROLE_MESSAGE) {
        // A header begins with the address and its size.
        __u32 head[3] = {};
        if (PEEK(socket, type) == SOCK_DGRAM)
            bpf_probe_read_user(head, sizeof(head), (void *)given);
        given = has_short_pointers(call) ? head[0] : (__u64)head[1] << 32 | head[0];
        size = has_short_pointers(call) ? head[1] : head[2];
    }
    return identify_socket((__u64)socket, scratch_id, given, size, roles & ROLE_CONNECTS);
}

// Of a call of the running task that names no path or address.
__noinline int find_descriptors(__u32 call, __u32 scratch_id, struct call_objects *found) {
    struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());
    const __u32 roles = roles_of(call);
    if (!found || (roles & ROLE_MAPS && saved_argument(regs, call, 3) & MAP_ANONYMOUS))
        return 0;
    const int fd = (int)argument_for(regs, call, roles, ROLE_FD);
    // With an empty path, a negative one stands for the current folder.
    if (fd >= 0 || !(roles & ROLE_PATH))
        found->first = identify_own_descriptor(fd, scratch_id);
    if (roles & ROLE_SECOND_FD)
        found->second =
            identify_own_descriptor(argument_for(regs, call, roles, ROLE_SECOND_FD), scratch_id);
    return 0;
}

// For any call of the running task.
static __always_inline void find_objects(struct pt_regs *regs, __u32 call, __u32 scratch_id,
                                         struct call_objects *found) {
    const __u32 roles = roles_of(call);
    *found = (struct call_objects){};
    if (roles & (ROLE_CONNECTS | ROLE_SENDS_TO | ROLE_MESSAGE))
        found->first = identify_addressed(call, scratch_id);
    else if (roles & ROLE_PATH)
        found->first = identify_path(argument_for(regs, call, roles, ROLE_PATH), scratch_id);
    if (!found->first && roles & ROLE_FD)
        find_descriptors(call, scratch_id, found);
}

static __always_inline void note_objects(struct thread_slot *thread, struct task_struct *task,
                                         struct pt_regs *regs, __u32 call) {
    const __u32 roles = roles_of(call);
    if (roles == ROLE_FD_IN_ARG0)
        thread->objects.first =
            identify_descriptor(task, saved_argument(regs, call, 0), SCRATCH_ENTRY);
    else if (roles)
        find_objects(regs, call, SCRATCH_ENTRY, &thread->objects);
    else
        thread->objects.first = OBJECT_NONE;
}

// For any task. Another's memory cannot be read, so only a descriptor is found.
static __always_inline __u64 object_in_registers(struct task_struct *task, __u32 call,
                                                 enum scratch_id scratch_id) {
    const __u32 roles = roles_of(call);
    if (!(roles & ROLE_FD) || roles & (ROLE_PATH | ROLE_MAPS))
        return OBJECT_NONE;
    struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
    const __u64 id =
        identify_descriptor(task, argument_for(regs, call, roles, ROLE_FD), scratch_id);
    return id == OBJECT_NOT_OPEN ? OBJECT_UNNAMED : id;  // it has been closed since
}
