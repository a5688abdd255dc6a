// What a history held at one moment. Its files stay open, so a writer may add to them or delete
// them meanwhile.
#pragma once

#include <fcntl.h>

#include <deque>
#include <string>
#include <vector>

#include "base/fd.h"
#include "history/label.h"

namespace systoll {

constexpr int kHistoryReadFlags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY;

// Fewer bytes at the file's end, and none if it cannot be read.
std::string read_at(const Fd& fd, std::uint64_t offset, std::size_t size);

struct HistoryFile;

struct Entry : Label {
    const HistoryFile* file = nullptr;
    std::size_t index = 0;     // in its file
    std::uint64_t offset = 0;  // of its lines

    // Throws at damage.
    [[nodiscard]] std::string lines() const;
};

struct HistoryFile {
    std::string name;
    Fd fd;
    std::uint64_t bytes = 0;
    std::vector<Entry> entries;  // the header, and then those of one series
};

using Entries = std::vector<const Entry*>;

bool is_history(const std::string& path);

class Catalog {
public:
    explicit Catalog(const std::string& folder);
    Catalog(const Catalog&) = delete;
    Catalog& operator=(const Catalog&) = delete;

    // Only those that systoll wrote.
    [[nodiscard]] const std::deque<HistoryFile>& files() const { return files_; }
    // By place. Each is followed by the finer ones that it is the sum of, and by any partial sum
    // that it replaces.
    [[nodiscard]] const Entries& samples() const { return samples_; }
    [[nodiscard]] const Entries& findings() const { return findings_; }
    // The files that cannot be read to their ends. One that is only unfinished is not among them.
    [[nodiscard]] const std::vector<std::string>& damaged() const { return damaged_; }

private:
    void add(std::string name, Fd fd);

    std::deque<HistoryFile> files_;
    Entries samples_;
    Entries findings_;
    std::vector<std::string> damaged_;
};

}  // namespace systoll
