// The kernel types that the programs read, cut down to the fields they use. CO-RE finds the real
// offsets at load time, so the build needs nothing from the build host's kernel.
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

// Macros in the kernel, so absent from BTF.
#define HUGETLBFS_MAGIC 0x958458f6U
enum {
    PF_EXITING = 0x4,
    PF_IO_WORKER = 0x10,
    PF_WQ_WORKER = 0x20,
    PF_FORKNOEXEC = 0x40,
    PF_MEMALLOC = 0x800,
    PF_USER_WORKER = 0x4000,
    PF_KSWAPD = 0x20000,
    PF_KTHREAD = 0x200000,
    TASK_ASLEEP = 0x3,  // interruptible or not
    TASK_UNINTERRUPTIBLE = 0x2,
    TASK_STOPPED = 0xc,  // by a signal or a debugger
    TASK_DEAD = 0x80,
    TASK_WAKING = 0x200,
    TASK_NOLOAD = 0x400,
    TASK_NEW = 0x800,
    SA_RESTART = 0x10000000,
    FMODE_ATOMIC_POS = 0x8000,  // set on regular files and folders
    RWF_NOWAIT = 0x8,
    EINTR = 4,
    EAGAIN = 11,
    ETIMEDOUT = 110,
    ERESTARTSYS = 512,
    ERESTARTNOINTR = 513,
    ERESTARTNOHAND = 514,
    ERESTART_RESTARTBLOCK = 516,
    MAX_ERRNO = 4095,
    TMPFS_MAGIC = 0x01021994,
    BDEVFS_MAGIC = 0x62646576,
    S_IFMT = 0170000,
    S_IFSOCK = 0140000,
    S_IFREG = 0100000,
    S_IFBLK = 0060000,
    S_IFDIR = 0040000,
    S_IFIFO = 0010000,
    MAP_ANONYMOUS = 0x20,
    NET_RX_SOFTIRQ = 3,
    SERVING_SOFTIRQ = 1 << 8,  // in the preempt count
    AF_UNIX = 1,
    AF_INET = 2,
    AF_INET6 = 10,
    SOCK_STREAM = 1,
    SOCK_DGRAM = 2,
    IPPROTO_TCP = 6,
    IPPROTO_UDP = 17,
    TCP_ESTABLISHED = 1,
    TCP_SYN_SENT = 2,
    TCP_SYN_RECV = 3,
    TCP_FIN_WAIT1 = 4,
    TCP_CLOSE = 7,
    TCP_CLOSE_WAIT = 8,
    TCP_LAST_ACK = 9,
    TCP_LISTEN = 10,
    SOCK_BINDADDR_LOCK = 4,
    SOCK_BINDPORT_LOCK = 8,
    UNIX_PATH_MAX = 108,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
    int counter;
} atomic_t;

struct pt_regs {
    unsigned long orig_ax;  // x86
    unsigned long di, si, dx, r10, r8, r9, bx, cx, ip, bp, r11, flags;
    unsigned long sp;  // both
    int syscallno;     // arm64
    __u64 orig_x0;
    __u64 pc;
    __u64 regs[31];
};

struct thread_info {
    unsigned long flags;
    unsigned long syscall_work;
    __u32 status;
    __u64 preempt_count;  // arm64
};

struct rq {
    __u64 clock;
    __u64 clock_task;
};

struct cfs_bandwidth {
    __u64 throttled_time;
};

struct task_group {
    struct task_group *parent;
    struct cfs_bandwidth cfs_bandwidth;
};

struct cfs_rq {
    struct rq *rq;
    struct task_group *tg;
};

struct sched_entity {
    __u64 exec_start;
    __u64 sum_exec_runtime;
    __u64 prev_sum_exec_runtime;
    struct cfs_rq *cfs_rq;
};

struct sched_info {
    unsigned long long run_delay;
    unsigned long long last_arrival;
    unsigned long long last_queued;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct kernfs_node {
    __u64 id;
    const char *name;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
};

struct cgroup_root {
    int hierarchy_id;
};

struct cgroup {
    struct cgroup_subsys_state self;
    struct cgroup_root *root;
    struct kernfs_node *kn;
};

struct css_set {
    struct cgroup_subsys_state *subsys[1];
    struct cgroup *dfl_cgrp;
};

struct cgroup_namespace {
    struct css_set *root_cset;
};

struct nsproxy {
    struct cgroup_namespace *cgroup_ns;
};

struct kernel_clone_args {
    __u32 user_worker : 1;
};

struct tracepoint_func {
    void *func;
};

struct tracepoint {
    struct tracepoint_func *funcs;
};

struct bpf_raw_event_map {
    struct tracepoint *tp;
};

struct bpf_raw_tp_link {
    struct bpf_raw_event_map *btp;
};

struct signal_struct {
    atomic_t live;
};

struct seccomp {
    int mode;
};

struct sigaction {
    void *sa_handler;
    unsigned long sa_flags;
};

struct k_sigaction {
    struct sigaction sa;
};

struct task_io_accounting {
    __u64 rchar, wchar, syscr, syscw, read_bytes;
};

struct rw_semaphore {
    long count;
};

struct maple_tree {
    void *ma_root;
};

struct mm_struct {
    struct maple_tree mm_mt;
    struct rw_semaphore mmap_lock;
    unsigned long arg_start;
    unsigned long arg_end;
    unsigned long env_end;
    struct task_struct *owner;
    struct {
        void *vdso;
    } context;
};

struct thread_struct {
    unsigned long fsbase;  // x86
    struct {
        unsigned long tp_value;
    } uw;  // arm64
};

struct restart_block {
    struct {
        struct pollfd *ufds;
        int nfds;
    } poll;
};

struct task_struct {
    struct restart_block restart_block;
    struct mm_struct *mm;
    struct thread_info thread_info;
    unsigned int __state;
    int on_cpu;
    unsigned int in_iowait : 1;
    unsigned int in_memstall : 1;
    unsigned int flags;
    struct sched_entity se;
    struct sched_info sched_info;
    int pid;
    int tgid;
    struct task_struct *real_parent;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    unsigned long nvcsw;
    unsigned long nivcsw;
    __u64 start_time;
    __u64 utime, stime;
    struct task_io_accounting ioac;
    unsigned long min_flt;
    unsigned long maj_flt;
    char comm[16];
    struct signal_struct *signal;
    struct seccomp seccomp;
    struct css_set *cgroups;
    struct files_struct *files;
    struct fs_struct *fs;
    struct reclaim_state *reclaim_state;
    struct nsproxy *nsproxy;
    struct io_uring_task *io_uring;
    void *worker_private;
    __u64 self_exec_id;
    struct thread_struct thread;
};

struct hlist_node {
    struct hlist_node *next;
};

struct hlist_head {
    struct hlist_node *first;
};

struct qstr {
    __u64 hash_len;
    const unsigned char *name;
};

struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
    struct super_block *d_sb;
};

struct super_block {
    __u32 s_dev;
    unsigned long s_magic;
    int s_stack_depth;
};

struct inode {
    struct super_block *i_sb;
    struct address_space *i_mapping;
    unsigned short i_mode;
    unsigned long i_ino;
    long long i_size;
    unsigned int i_nlink;
    __u32 i_rdev;
    __u32 i_generation;
    struct hlist_head i_dentry;
};

struct address_space {
    struct inode *host;
    unsigned long nrpages;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct vfsmount {
    struct dentry *mnt_root;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
};

struct fs_struct {
    struct path root;
};

struct in6_addr {
    __u64 halves[2];  // not the kernel's name, so only for the struct's size
};

struct list_head {
    struct list_head *next;
};

struct eventpoll {
    struct list_head rdllist;
};

struct epitem {
    struct list_head rdllink;
    struct {
        struct file *file;
    } ffd;
    struct eventpoll *ep;
    struct hlist_node fllink;
};

struct sock_common {
    struct {
        void *net;
    } skc_net;
    __u32 skc_hash;
    __u32 skc_daddr;
    __u32 skc_rcv_saddr;
    __u16 skc_dport;
    unsigned short skc_family;
    unsigned char skc_state;
    struct in6_addr skc_v6_daddr;
    struct in6_addr skc_v6_rcv_saddr;
};

struct numa_drop_counters {
    atomic_t drops0;
    atomic_t drops1;
};

struct sock {
    __u8 sk_userlocks : 4;
    __u16 sk_type;
    __u16 sk_protocol;
    __u32 sk_ack_backlog;
    __u32 sk_max_ack_backlog;
    atomic_t sk_drops;
    struct numa_drop_counters *sk_drop_counters;
    struct {
        int owned;
    } sk_lock;
    struct {
        __u32 qlen;
    } sk_receive_queue;
    struct socket *sk_socket;
};

struct sk_buff {
    struct sock *sk;
};

struct request_sock {
    struct sock *sk;
};

struct inet_sock {
    __u16 inet_sport;
};

struct inet_connection_sock {
    struct {
        __u32 lrcvtime;
    } icsk_ack;
    struct {
        struct request_sock *rskq_accept_head;
    } icsk_accept_queue;
};

struct minmax_sample {
    __u32 v;
};

struct minmax {
    struct minmax_sample s[3];
};

struct tcp_sock {
    __u8 nonagle : 4;
    __u32 srtt_us;  // times 8
    __u32 write_seq, snd_nxt, mss_cache, max_packets_out;
    struct minmax rtt_min;
    __u32 data_segs_in;
    __u32 data_segs_out;
    __u32 snd_una, snd_wl1, snd_wnd, rcv_nxt, rcv_wnd, copied_seq, total_retrans, dsack_dups;
    __u32 lsndtime, rcv_tstamp;
    __u64 tcp_mstamp, tcp_wstamp_ns;
    __u64 first_tx_mstamp;  // when it last sent data, in microseconds
};

typedef struct refcount_struct {
    atomic_t refs;
} refcount_t;

struct sockaddr_un {
    unsigned short sun_family;
};

struct unix_address {
    refcount_t refcnt;
    int len;
    struct sockaddr_un name[];
};

struct unix_sock {
    struct unix_address *addr;
    struct path path;
    struct sock *peer;
};

struct socket {
    short type;
    struct file *file;
    struct sock *sk;
};

struct vm_area_struct {
    unsigned long vm_start;
    unsigned long vm_end;
    unsigned long vm_flags;
    unsigned long vm_pgoff;
    struct file *vm_file;
    struct mm_struct *vm_mm;
    struct anon_vma *anon_vma;
};

struct file {
    struct path f_path;
    struct inode *f_inode;
    const struct file_operations *f_op;
    void *private_data;
    unsigned int f_flags;
    unsigned int f_mode;
    struct address_space *f_mapping;
    struct hlist_head *f_ep;
};

struct backing_file {
    struct path user_path;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct gendisk {
    int major;
    int first_minor;
    char disk_name[32];
};

struct block_device {
    struct gendisk *bd_disk;
};

struct bio_vec {
    struct page *bv_page;
};

struct bvec_iter {
    unsigned int bi_size;
};

struct bio {
    struct block_device *bi_bdev;
    unsigned int bi_opf;
    struct bvec_iter bi_iter;
    unsigned short bi_max_vecs;
    struct bio_vec *bi_io_vec;
    struct blkcg_gq *bi_blkg;
};

struct request_queue {
    struct gendisk *disk;
};

struct request {
    struct request_queue *q;
    unsigned int cmd_flags;
    unsigned int __data_len;
    __u64 __sector;
    struct bio *bio;
};

struct io_cqe {
    __u64 user_data;
};

struct io_kiocb {
    struct file *file;
    __u8 opcode;
    unsigned int flags;
    struct io_cqe cqe;
    struct io_ring_ctx *ctx;
};

struct io_uring_cqe {
    __u64 user_data;
    __s32 res;
    __u32 flags;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

struct bpf_iter__task_file {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
    struct file *file;
};

#pragma clang attribute pop
