// What the probes and user space share about objects: files, sockets and paths.
//
// The kernel keeps no table of them. An object's id is a hash of what tells it from the others, and
// its name goes to user space in a message. Each CPU counts in a small cache of uses, where a use
// is one process's calls of one kind on one object. A use that has to make room leaves in a message
// too.
#pragma once

#include "wait_abi.h"

// The ids of paths are odd. All but these have ID_HASHED set.
enum object_id {
    OBJECT_NONE,
    ID_OF_PATH,
    OBJECT_UNNAMED,  // there was no room for its message
    PATH_UNNAMED,
    OBJECT_NOT_OPEN,
    PATH_UNREADABLE,
    OBJECT_MEMORY,  // of a wait in a page fault, unless its file is known
    OBJECT_EXIT = 8,
    ID_HASHED = 16,
};

enum use_sum {
    USE_COUNT,
    USE_ERRORS,
    USE_BYTES,
    USE_SPENT_NS,
    USE_INNER_NS,
    USE_WAIT_NS,
    USE_CACHED_BYTES,  // read through the page cache
    USE_ADDED_PAGES,   // by those reads
    USE_SUMS,
};

// A ROW_MAPPING counts the faults on a file.
enum mapping_sum {
    MAPPING_TOUCHED_BYTES = USE_BYTES,
    MAPPING_SAMPLES = USE_SPENT_NS,  // its part of USAGE_FAULT_SAMPLES
    MAPPING_READ_BYTES = USE_CACHED_BYTES,
};

// The detail of a ROW_OBJECT. That of a ROW_PATH is the errno, or 0.
enum copy_end { END_FIRST, END_DESTINATION };

struct use {
    __u64 tag;     // a hash of the next three
    __u64 key;     // as a row's
    __u64 object;  // its id
    __u32 process;
    __u32 sequence;  // grows by two when the entry is reused, and is odd while it is rewritten
    __u64 sums[USE_SUMS];
    struct waker waker;  // of a ROW_WAIT, whose tag has it too
    __u64 padding;
};

enum {
    // Each probe that counts uses has a part of the cache to itself.
    CALL_USES = 512,
    SIDE_USES = 32,
    RING_USES = 64,
    USES_PER_CPU = CALL_USES + 7 * SIDE_USES + RING_USES,
    NAMED_OBJECTS = 8192,
    USE_RING_BYTES = 1 << 20,
    LONGEST_PATH = 4096,
};

// The ids whose names have been sent, and that user space must therefore remember.
struct named_objects {
    __u64 ids[NAMED_OBJECTS];
};

enum use_message_kind {
    MESSAGE_USE,
    MESSAGE_FILE,
    MESSAGE_SOCKET,
    MESSAGE_PATH,
    MESSAGE_FUTEX,
    MESSAGE_KERNEL_LOCK
};

struct use_message {
    __u32 kind;
    __u32 index;  // in the caches
    struct use use;
};

enum name_flag {
    NAME_WHOLE = 1 << 0,     // the path reaches the root
    NAME_ROOTLESS = 1 << 1,  // it is in no folder, like a pipe
};

struct file_facts {
    __u64 inode;
    __u64 size;
    __u32 device;  // that a device file stands for
    __u32 magic;   // of its filesystem
    __u32 mode;
    __u32 flags;
};

enum socket_side {
    SIDE_NONE,   // it has no address yet
    SIDE_LOCAL,  // the address is where it listens, or where it was accepted
    SIDE_PEER,
    SIDE_PAIR,  // connected, with no address at either end
};

struct socket_facts {
    __u64 address[2];
    __u16 family;
    __u16 type;
    __u16 port;  // in network order
    __u16 side;
};

struct futex_facts {
    __u64 address;
    __u64 pid;
};

// It is sent only as far as the end of its text.
struct name_message {
    __u32 kind;
    __u32 size;  // of the text
    __u64 id;
    union {
        struct file_facts file;
        struct socket_facts socket;
        struct futex_facts futex;
    };
    // A file's has the parts of its path, last one first, each ending in a NUL. A Unix socket's has
    // its address.
    char text[LONGEST_PATH + (int)NAME_PART_SIZE];
};

ABI_ASSERT(sizeof(struct use) == 128, "use");
ABI_ASSERT(sizeof(struct socket_facts) == 24, "socket_facts");
ABI_ASSERT((int)USE_SUMS <= (int)SUM_CROSSING_NS, "a row can stand in for a use");
