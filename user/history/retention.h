// Decides which files of a history go. No I/O.
//
// A file goes once its sums are written. The only copy of a span goes when it is past the time
// limit, or when the size limit is still not met after all detail has been summed and deleted.
//
// A time counts time traced, so a pause or a clock step deletes nothing. No level coarser than an
// eighth of it is kept, except that a size always has the 10 s level. Without a size, the detail
// around findings gets 64 MiB for each day, and that of the least costly finding goes first.
//
// A size is never passed, since room for eight samples is kept free. Detail goes before any span
// does:
//
// 1. A sample that would take over 1/64 of the size (at least 32K, at most 8M) is thinned until it
//    fits. It keeps fewer processes, objects and threads, and at last merges light cgroups. Totals
//    stay exact for the host and for each syscall.
// 2. Whichever takes most room gives way: a level, the detail around findings, or the list of
//    findings. A file whose sum is not yet written is summed early.
// 3. When only the coarsest sums are left and they fill the folder, the oldest are deleted, with a
//    warning. That clears an eighth of the size, so that there is room for detail again.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "history/label.h"

namespace systoll {

// What --keep allows. The time is that recorded, so that no clock step or pause can empty a
// history.
struct Keep {
    std::uint64_t bytes = kNever;
    std::uint64_t time_ns = kNever;

    // Sets one of the two. Throws a usage Error.
    void take(std::string_view text);
    [[nodiscard]] bool is_limited() const { return bytes != kNever || time_ns != kNever; }
    [[nodiscard]] std::string text() const;
    // The coarsest whose samples are short beside that time.
    [[nodiscard]] std::uint8_t top_level() const;
    // A sample that would take more is thinned, so that a burst cannot crowd out the past.
    [[nodiscard]] std::uint64_t entry_bytes() const;
};

struct StoredFile {
    std::string name;
    std::uint8_t series = 0;
    std::uint64_t first_ns = 0;
    std::uint64_t end_ns = 0;
    std::uint64_t from_unix_ns = 0;
    std::uint64_t bytes = 0;
    std::uint64_t finding_ns = 0;  // the cost of the dearest new finding near it
    bool is_summed = false;        // coarser files have all of its span
    bool is_replaced = false;      // another file of its level has
};

// For each level, the place from which its samples are in a sum that is still only in memory.
using PendingSums = std::array<std::uint64_t, kLevels.size()>;

class Retention {
public:
    struct Verdict {
        std::vector<std::string> names;  // to delete, in this order
        // There is still too little room, and this level's pending sum must be written first.
        std::optional<std::uint8_t> sum_early;
        bool drops_past = false;  // the size limit cost a span
    };

    explicit Retention(Keep keep) : keep_(keep) {}

    // A new file, or more in a known one.
    void note_file(const StoredFile& grown);
    void note_finding(const Label& finding);
    // Whether a file that has grown so far should be followed by another.
    [[nodiscard]] bool is_complete(const StoredFile& file) const;
    // The file of samples that begins first.
    [[nodiscard]] const StoredFile* oldest() const;
    // Makes room for all that the next sample can cause to be written. Forgets the files that go.
    Verdict expire(std::uint64_t now_ns, const PendingSums& pending);

private:
    [[nodiscard]] bool has_sums_for(const StoredFile& file) const;
    [[nodiscard]] std::uint64_t bytes() const;
    [[nodiscard]] const StoredFile* least_wanted_detail(const PendingSums& pending) const;
    void expire_by_age(std::uint64_t now_ns, Verdict& verdict);
    void expire_by_size(const PendingSums& pending, Verdict& verdict);
    void forget(const StoredFile& file, Verdict& verdict);

    Keep keep_;
    std::vector<StoredFile> files_;
    std::vector<Label> recent_findings_;  // near which a file may yet begin
    std::array<std::uint64_t, kFindingSeries + 1> ends_ns_{};
};

}  // namespace systoll
