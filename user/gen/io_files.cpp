#include "gen/io_files.h"

#include <fmt/core.h>

#include <filesystem>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "gen/scratch.h"

namespace systoll {
namespace {

constexpr std::uint64_t kDefaultBytes = 64 << 20;

std::string default_directory(const IoOptions& options) {
    return options.directory.empty() ? temporary_directory() : options.directory;
}

}  // namespace

void IoFiles::provide(const IoOptions& options, std::uint32_t jobs, const Progress& progress) {
    open_all(options, jobs);
    bytes_each_ = choose_bytes_each(options);
    std::map<std::string, std::uint64_t> growth;
    for (const IoFile& file : all()) {
        if (options.verify && !file.is_scratch()) {
            throw Error("--verify cannot know what " + file.label() + " should hold",
                        "let systoll create the file");
        }
        const std::uint64_t bytes = file.bytes();
        if (bytes >= bytes_each_ && bytes_each_ > 0) continue;
        if (!file.is_scratch()) {
            throw Error(fmt::format("{} holds only {}, which is too little", file.label(),
                                    plural(bytes, "byte")),
                        "lower --size or --bs, or name a new file for systoll to create");
        }
        growth[file.directory()] += bytes_each_ - bytes;
    }
    for (const auto& [directory, bytes] : growth) require_space(directory, bytes);
    for (const IoFile& file : all()) file.lay_out(bytes_each_, progress);
}

void IoFiles::open_all(const IoOptions& options, std::uint32_t jobs) {
    // Whether a named file may be written is decided as it is opened.
    const bool named = !options.filenames.empty();
    const std::string purpose = fmt::format(
        "{}\n{}\n{}", options.directory, join(options.filenames, "\n"), named && options.writes());
    if (purpose != opened_for_) files_.clear();
    opened_for_ = purpose;
    per_job_ = options.files;
    in_use_ = named ? per_job_ : per_job_ * jobs;
    while (files_.size() < in_use_) {
        files_.push_back(named ? IoFile::named(std::filesystem::path(options.directory) /
                                                   options.filenames[files_.size()],
                                               options)
                               : IoFile::nameless(default_directory(options)));
    }
}

// Without --size, files that exist are used up to the length of the shortest.
std::uint64_t IoFiles::choose_bytes_each(const IoOptions& options) const {
    std::optional<std::uint64_t> shortest;
    for (const IoFile& file : all()) {
        if (!file.is_scratch()) shortest = std::min(shortest.value_or(UINT64_MAX), file.bytes());
    }
    const std::uint64_t fallback =
        shortest.value_or(std::max(kDefaultBytes / per_job_, options.block_bytes));
    const std::uint64_t bytes = options.bytes ? *options.bytes / per_job_ : fallback;
    return std::max(bytes - bytes % options.block_bytes, options.block_bytes);
}

std::span<const IoFile> IoFiles::of_job(std::uint32_t job) const {
    return all().subspan(job * per_job_ % in_use_, per_job_);
}

}  // namespace systoll
