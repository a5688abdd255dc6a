// What gen io is asked to do. The names and meanings are fio's.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace systoll {

constexpr int kRwfDontCache = 0x80;  // newer than Debian 12's headers

struct IoOptions {
    std::string name = "io";
    std::string directory;
    std::vector<std::string> filenames;
    std::optional<std::uint64_t> bytes;  // for each job, over all its files
    std::uint64_t files = 1;
    bool keep = false;
    bool destroy_data = false;

    std::string pattern = "read";
    std::uint64_t block_bytes = 4096;
    std::uint64_t read_pct = 50;  // in a mixed pattern
    bool random_map = true;
    std::uint64_t seed = 1;
    std::uint64_t rate_iops = 0;
    std::uint64_t fsync_every = 0;
    bool verify = false;

    std::string engine;  // empty for the simplest that fits the cache mode
    bool sq_poll = false;
    std::uint64_t depth = 0;  // 0 for just enough for the batches
    std::uint64_t submit_batch = 1;
    std::uint64_t reap_min = 1;
    std::uint64_t reap_max = 0;  // 0 for the same as reap_min

    std::string cache;  // empty for what --direct says
    std::optional<bool> direct;
    std::string start = "cold";

    [[nodiscard]] bool is_random() const { return pattern.starts_with("rand"); }
    [[nodiscard]] bool is_mixed() const {
        return pattern.ends_with("rw") || pattern == "readwrite";
    }
    [[nodiscard]] std::uint64_t percent_reads() const {
        return is_mixed() ? read_pct : pattern.ends_with("read") ? 100 : 0;
    }
    [[nodiscard]] bool writes() const { return percent_reads() < 100; }
    [[nodiscard]] int rw_flags() const { return cache == "dontcache" ? kRwfDontCache : 0; }
};

// Fills in the defaults that depend on other options. Throws for a combination that cannot work.
IoOptions completed(IoOptions options);

// Paths between colons. A colon within a path is written "\:".
std::vector<std::string> split_fio_list(const std::string& list);

// A size, or a multiple of the memory that this process may use: "10xram".
std::uint64_t parse_io_size(const std::string& text);

}  // namespace systoll
