// Decides which files of a history go. No I/O.
#pragma once

#include <cstdint>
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
};

struct StoredFile {
    std::string name;
    std::uint8_t series = 0;
    std::uint64_t first_ns = 0;
    std::uint64_t end_ns = 0;
    std::uint64_t bytes = 0;
    std::uint64_t finding_ns = 0;  // the cost of the dearest new finding near it
};

class Retention {
public:
    explicit Retention(Keep keep) : keep_(keep) {}

    // A new file, or more in a known one.
    void note_file(const StoredFile& grown);
    void note_finding(const Label& finding);
    // Whether a file that has grown so far should be followed by another.
    [[nodiscard]] bool is_complete(const StoredFile& file) const;
    // Returns the names of the files to delete, and forgets them.
    std::vector<std::string> expire(std::uint64_t now_ns);

private:
    [[nodiscard]] bool is_summed(const StoredFile& file) const;
    [[nodiscard]] bool is_past_its_level(const StoredFile& file) const;
    [[nodiscard]] std::size_t class_of(const StoredFile& file) const;
    [[nodiscard]] const StoredFile* least_wanted_in(std::size_t wanted_class) const;
    [[nodiscard]] const StoredFile* next_to_go() const;

    Keep keep_;
    std::vector<StoredFile> files_;
    std::vector<Label> recent_findings_;  // near which a file may yet begin
    std::array<std::uint64_t, kFindingSeries + 1> ends_ns_{};
    std::uint64_t now_ns_ = 0;
};

}  // namespace systoll
