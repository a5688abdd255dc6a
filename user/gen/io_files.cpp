#include "gen/io_files.h"

#include <fmt/core.h>

#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "gen/scratch.h"

namespace systoll {
namespace {

namespace fs = std::filesystem;

const std::string& folder_of(const IoOptions& options, std::uint64_t copy) {
    return options.directories[copy % options.directories.size()];
}

std::string formatted_name(const IoOptions& options, std::uint64_t copy, std::uint64_t file) {
    std::string name = options.filename_format;
    if (name.empty()) name = "$jobname.$jobnum.$filenum";
    for (const auto& [word, value] :
         std::initializer_list<std::pair<std::string_view, std::string>>{
             {"$jobnum", std::to_string(copy)},
             {"$filenum", std::to_string(file)},
             {"$jobname", options.file_stem}}) {
        for (std::size_t at = 0; (at = name.find(word, at)) != std::string::npos;
             at += value.size())
            name.replace(at, word.size(), value);
    }
    return name;
}

// A percentage is rounded up to a whole block.
std::uint64_t start_in(const IoJob& job, std::uint64_t file_bytes) {
    const IoOptions& options = *job.options;
    const std::uint64_t offset =
        options.offset.of(file_bytes) + job.copy * options.offset_increment.of(file_bytes);
    const std::uint64_t unit = options.offset.is_percent || options.offset_increment.is_percent
                                   ? options.least_block()
                                   : 1;
    return (offset + unit - 1) / unit * unit;
}

// The bytes from its offset on that the options give to a file, which may not have them yet.
std::uint64_t wanted_in(const IoJob& job, std::size_t index) {
    const IoOptions& options = *job.options;
    const FileRange& range = job.ranges[index];
    const std::uint64_t block = options.least_block();
    if (options.file_bytes == 0 && options.size.amount > 0 && !options.size.is_percent)
        return options.size.amount / options.files +
               (index < options.size.amount % options.files / block ? block : 0);
    const std::uint64_t end = options.file_bytes > 0 ? options.file_bytes : range.file_bytes;
    const std::uint64_t rest = end - std::min(end, range.offset);
    return options.size.is_percent ? std::min(rest, options.size.of(end)) / block * block : rest;
}

Error too_little(const FileRange& range) {
    if (range.file->is_new() && range.file_bytes == 0)
        return Error::usage("no size is given for " + range.file->label() + ", which is new",
                            "add a size in bytes, or a filesize beyond the offset");
    return Error(fmt::format("{} holds only {}, which is too little", range.file->label(),
                             plural(range.file_bytes, "byte")),
                 "lower --size, --offset or --bs, or name a new file for systoll to create");
}

// fio only sets room aside for a job that will write it.
bool needs_laying_out(const IoOptions& options) {
    return options.reads() || options.overwrite || options.engine == "mmap" ||
           options.start == "warm";
}

}  // namespace

std::vector<std::string> paths_of(const IoOptions& options, std::uint64_t copy) {
    if (!options.filenames.empty()) return options.filenames;
    const std::string folder = options.directories.empty() ? "" : folder_of(options, copy) + '/';
    if (std::error_code unknown; options.filename_format.empty() && options.files == 1 &&
                                 fs::is_block_file(options.file_stem, unknown))
        return {folder + options.file_stem};
    std::vector<std::string> paths;
    paths.reserve(options.files);
    for (std::uint64_t file = 0; file < options.files; file++)
        paths.push_back(folder + formatted_name(options, copy, file));
    return paths;
}

std::vector<IoFiles::Name> IoFiles::names_of(const IoJob& job) {
    std::vector<Name> names;
    for (const std::string& path : paths_of(*job.options, job.copy)) {
        if (job.options->is_nameless) {
            names.push_back({'\n' + path, folder_of(*job.options, job.copy), true});
            continue;
        }
        std::error_code unknown;
        const fs::path key = fs::weakly_canonical(fs::absolute(path), unknown);
        names.push_back({unknown ? path : key.string(), path, false});
    }
    return names;
}

// Whether a file may be written is decided as it is opened, for all the jobs that use it.
void IoFiles::open_all(std::vector<IoJob>& jobs) {
    std::vector<std::vector<Name>> names;
    std::map<std::string, FileUse> uses;
    std::string purpose;
    for (const IoJob& job : jobs) {
        const IoOptions& options = *job.options;
        for (const Name& name : names.emplace_back(names_of(job))) {
            FileUse& use =
                uses.try_emplace(name.key, FileUse{"", true, destroy_data_}).first->second;
            if (options.writes()) use.writing_pattern = options.pattern;
            use.keep &= keep_ || !options.unlink;
        }
        if (job.copy == 0) purpose += fmt::format("{} {}\n", names.back()[0].key, options.writes());
    }
    // A file that was only allocated is not as new after a run.
    const bool was_allocated = std::ranges::any_of(
        growth_, [](const Growth& each) { return each.allocation.has_value(); });
    if (std::exchange(opened_for_, purpose) != purpose || was_allocated) files_.clear();
    raise_descriptor_limit();
    for (std::size_t i = 0; i < jobs.size(); i++) {
        for (const auto& [key, path, is_nameless] : names[i]) {
            if (!files_.contains(key))
                files_.emplace(
                    key, is_nameless ? IoFile::nameless(path) : IoFile::named(path, uses.at(key)));
            jobs[i].ranges.push_back({&files_.at(key)});
        }
    }
}

void IoFiles::measure_out(IoJob& job) {
    const IoOptions& options = *job.options;
    for (std::size_t index = 0; index < job.ranges.size(); index++) {
        FileRange& range = job.ranges[index];
        IoFile& file = *range.file;
        if (options.verify && !file.is_scratch())
            throw Error("--verify cannot know what " + file.label() + " should hold",
                        "let systoll create the file");
        std::uint64_t& size =
            sizes_.try_emplace(&file, file.is_new() ? 0 : file.bytes()).first->second;
        range.file_bytes = size;
        range.offset = start_in(job, size);
        range.bytes = wanted_in(job, index);
        const std::uint64_t end = range.offset + range.bytes;
        // Only whole blocks are needed; and a device ends where it ends, as in fio.
        const std::uint64_t needed = file.is_device()
                                         ? options.least_block()
                                         : range.bytes - range.bytes % options.least_block();
        if (range.bytes < options.least_block() ||
            (!file.is_scratch() && range.offset + needed > size))
            throw too_little(range);
        if (file.is_scratch() && end > size) {
            growth_.push_back(
                {&file, end - size, end,
                 needs_laying_out(options) ? std::nullopt : std::optional(options.allocation)});
            range.file_bytes = size = end;
        }
        job.pass_bytes += range.bytes;
    }
    if (options.io_size.is_percent) job.pass_bytes = options.io_size.of(job.pass_bytes);
    if (options.size.amount > 0 && !options.size.is_percent)
        job.pass_bytes = std::min(job.pass_bytes, options.size.amount);
    const bool has_io_size = options.io_size.amount > 0 && !options.io_size.is_percent;
    job.io_bytes = has_io_size ? options.io_size.amount : job.pass_bytes;
}

void IoFiles::grow(const Progress& progress) {
    std::map<std::string, std::uint64_t> by_folder;
    for (const Growth& each : growth_) by_folder[each.file->directory()] += each.more_bytes;
    for (const auto& [folder, bytes] : by_folder) require_space(folder, bytes);
    for (const Growth& each : growth_) {
        if (each.allocation) {
            each.file->allocate(each.bytes, *each.allocation);
        } else {
            each.file->lay_out(each.bytes, progress);
        }
    }
}

std::vector<IoJob> IoFiles::provide(const std::vector<IoOptions>& options,
                                    const Progress& progress) {
    std::vector<IoJob> jobs;
    for (const IoOptions& each : options) {
        const std::uint64_t first = jobs.size() + 1;
        for (std::uint64_t copy = 0; copy < each.copies; copy++)
            jobs.push_back({&each, copy, first + (each.copies - copy) % each.copies});
    }
    open_all(jobs);
    sizes_.clear();
    growth_.clear();
    for (IoJob& job : jobs) measure_out(job);
    grow(progress);
    return jobs;
}

}  // namespace systoll
