// The files of gen io, and each job's part of them. They outlast a run, so that a sweep lays them
// out once.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "gen/io_file.h"
#include "gen/io_options.h"

namespace systoll {

// Where a job works in one file.
struct FileRange {
    IoFile* file = nullptr;
    std::uint64_t offset = 0;
    std::uint64_t bytes = 0;
    std::uint64_t file_bytes = 0;  // which no I/O passes
};

// One copy of a job.
struct IoJob {
    const IoOptions* options = nullptr;
    std::uint64_t copy = 0;
    std::uint64_t number = 0;  // as fio counts them, from 1; its random draws depend on that
    std::vector<FileRange> ranges = {};
    std::uint64_t pass_bytes = 0;
    std::uint64_t io_bytes = 0;  // in each loop
};

// Of the files that one copy of a job uses.
std::vector<std::string> paths_of(const IoOptions& options, std::uint64_t copy);

class IoFiles {
public:
    IoFiles(bool keep, bool destroy_data) : keep_(keep), destroy_data_(destroy_data) {}

    // Opens, creates or extends what they need. They must be complete, and outlive the result.
    std::vector<IoJob> provide(const std::vector<IoOptions>& options, const Progress& progress);

private:
    struct Name {
        std::string key;
        std::string path;  // or the folder of a nameless file
        bool is_nameless;
    };
    struct Growth {
        IoFile* file;
        std::uint64_t more_bytes;
        std::uint64_t bytes;
        std::optional<std::string> allocation;  // or else it is laid out
    };

    static std::vector<Name> names_of(const IoJob& job);
    void open_all(std::vector<IoJob>& jobs);
    void measure_out(IoJob& job);
    void grow(const Progress& progress);

    bool keep_;
    bool destroy_data_;
    std::map<std::string, IoFile> files_;
    std::string opened_for_;
    std::map<const IoFile*, std::uint64_t> sizes_;  // as they will be
    std::vector<Growth> growth_;
};

// `files` must outlive the workload.
std::unique_ptr<Workload> make_io_workload(std::vector<IoOptions> options, IoFiles& files,
                                           const Progress& progress);

}  // namespace systoll
