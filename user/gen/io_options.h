// What one job of gen io is asked to do. The names and meanings are fio's.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"

namespace systoll {

constexpr int kRwfDontCache = 0x80;  // newer than Debian 12's headers
constexpr std::uint64_t kMostJobs = 4096;
constexpr std::uint64_t kMostFilesOfJob = 4096;

enum Direction : std::uint8_t { kReading, kWriting };

template <typename T>
using ByDirection = std::array<T, 2>;

// A number of bytes, or a percentage of a file's.
struct Extent {
    std::uint64_t amount = 0;
    bool is_percent = false;

    [[nodiscard]] std::uint64_t of(std::uint64_t bytes) const {
        return is_percent ? static_cast<std::uint64_t>(__uint128_t{bytes} * amount / 100) : amount;
    }
};

// The sizes of I/O in one direction: one, any multiple of the least up to the most, or a split.
struct BlockSizes {
    struct Share {
        std::uint64_t bytes;
        std::uint64_t pct;
    };

    std::uint64_t least = 4096;
    std::uint64_t most = 4096;
    std::vector<Share> split = {};  // the rarest first
};

struct IoOptions {
    std::string name;
    std::string file_stem;  // the name that it began with
    std::uint64_t copies = 1;
    bool stonewall = false;
    bool new_group = false;
    bool group_reporting = false;
    bool exit_all = false;  // the same in every job of a run
    std::vector<int> cpus;
    bool splits_cpus = false;

    std::vector<std::string> directories;
    std::vector<std::string> filenames;  // with the directory that held when each was given
    bool has_late_directory = false;     // it came after a filename, which it does not move
    std::string filename_format;
    std::uint64_t files = 1;
    Extent size;  // for each copy, over all its files
    Extent io_size;
    std::uint64_t file_bytes = 0;
    Extent offset;
    Extent offset_increment;
    std::string allocation = "native";
    bool overwrite = false;
    bool unlink = false;
    bool is_nameless = false;
    bool one_file_at_a_time = false;

    std::string pattern = "read";
    ByDirection<BlockSizes> blocks;
    std::uint64_t read_pct = 50;  // in a mixed pattern
    bool random_map = true;
    std::optional<std::uint64_t> seed;
    bool repeats_draws = true;

    std::uint64_t loops = 1;
    std::uint64_t ops = 0;         // in all; 0 for no limit, as with the next four
    std::uint64_t number_ios = 0;  // for each loop, unless it is time_based
    std::uint64_t runtime_ns = 0;
    ByDirection<std::uint64_t> rate_iops{};
    ByDirection<std::uint64_t> rate_bytes{};
    bool time_based = false;
    std::uint64_t ramp_ns = 0;
    std::uint64_t delay_ns = 0;
    std::uint64_t think_ns = 0;
    std::uint64_t think_every = 1;

    std::uint64_t fsync_every = 0;
    std::uint64_t fdatasync_every = 0;
    bool end_fsync = false;
    std::string open_sync = "none";
    bool verify = false;      // what it reads
    bool has_method = false;  // as in verify=md5, which also reads back what it wrote
    bool do_verify = true;

    std::string engine;  // empty for the simplest that fits the cache mode
    bool sq_poll = false;
    std::uint64_t depth = 0;  // 0 if it is not given
    std::uint64_t submit_batch = 1;
    std::uint64_t reap_min = 1;
    std::uint64_t reap_max = 0;  // 0 for the same as reap_min
    std::string clock = "vdso";

    std::string cache;  // empty for what --direct says
    std::optional<bool> direct;
    std::string start = "cold";
    bool invalidates = true;  // before each later pass, if it starts cold
    std::string advice = "1";

    [[nodiscard]] bool is_random() const { return pattern.starts_with("rand"); }
    [[nodiscard]] bool is_mixed() const {
        return pattern.ends_with("rw") || pattern == "readwrite";
    }
    [[nodiscard]] bool reads() const { return !pattern.ends_with("write") || is_mixed(); }
    [[nodiscard]] bool writes() const {
        return is_mixed() ? read_pct < 100 : pattern.ends_with("write");
    }
    [[nodiscard]] bool reads_back() const { return has_method && do_verify && writes(); }
    [[nodiscard]] int rw_flags() const { return cache == "dontcache" ? kRwfDontCache : 0; }
    // Of the directions that it uses.
    [[nodiscard]] std::uint64_t least_block() const;
    [[nodiscard]] std::uint64_t most_block() const;
};

// Every reason why the options cannot work together.
std::vector<std::string> conflicts_in(const IoOptions& options);
// Fills in the defaults that depend on other options. Throws if there is a conflict.
IoOptions completed(IoOptions options);

}  // namespace systoll
