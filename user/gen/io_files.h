// The files of gen io. They outlast a run, so that a sweep lays them out once.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "gen/io_file.h"

namespace systoll {

class IoFiles {
public:
    // Opens, creates or extends what these options need.
    void provide(const IoOptions& options, std::uint32_t jobs, const Progress& progress);

    // Jobs share named files, and otherwise have their own.
    [[nodiscard]] std::span<const IoFile> of_job(std::uint32_t job) const;
    [[nodiscard]] std::span<const IoFile> all() const { return std::span(files_).first(in_use_); }
    [[nodiscard]] std::uint64_t bytes_each() const { return bytes_each_; }

private:
    void open_all(const IoOptions& options, std::uint32_t jobs);
    [[nodiscard]] std::uint64_t choose_bytes_each(const IoOptions& options) const;

    std::vector<IoFile> files_;
    std::string opened_for_;
    std::size_t per_job_ = 1;
    std::size_t in_use_ = 0;
    std::uint64_t bytes_each_ = 0;
};

// `files` must outlive the workload.
std::unique_ptr<Workload> make_io_workload(const IoOptions& options, std::uint32_t jobs,
                                           IoFiles& files, const Progress& progress);

}  // namespace systoll
