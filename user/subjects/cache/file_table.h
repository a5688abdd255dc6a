// User space's side of the kernel's table of files and cgroups: reads it, and keeps room in it by
// retiring the entries that matter least.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "subjects/cache/sample.h"
#include "trace/mailbox.h"
#include "trace/tables.h"

namespace systoll {

class FileTable {
public:
    FileTable(const Tables& tables, Mailbox& mailbox, std::span<file_slot> slots, int index_fd);

    // Returns whether retired slots are still waiting to be reused.
    bool make_room(Sample& into);
    // Fills in the Sample's files and cgroups, with their full paths.
    void harvest(Sample& into);

private:
    struct Entry {
        std::uint32_t id;
        PageCounts seen = {};  // NOLINT(readability-redundant-member-init)
        __u64 seen_dropped_behind = 0;
        double weight = 0;  // pages counted, fading as other files come and go
    };
    // A file's growth since the last Sample, with its path still that within its filesystem.
    struct Pending {
        FileSample file;
        std::uint32_t flags = 0;
    };

    void read_all(Sample& into);
    void read(Entry& entry, Sample& into);
    void retire_lightest();
    void reuse_retired(Sample& into);

    const Tables& tables_;
    Mailbox& mailbox_;
    std::span<file_slot> slots_;
    int index_fd_;
    std::uint64_t found_ = 0;
    std::vector<Entry> listed_;
    std::vector<Entry> retired_;
    std::uint64_t retired_at_ns_ = 0;
    std::map<FileId, Pending> pending_;
};

}  // namespace systoll
