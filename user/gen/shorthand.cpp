#include "gen/shorthand.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/units.h"
#include "gen/io_files.h"
#include "gen/job_options.h"
#include "gen/scratch.h"

namespace systoll {
namespace {

constexpr std::uint64_t kShorthandBytes = 64 << 20;

// What systoll's own readers refuse, such as 50% or 0x10, is left to the option's.
std::string plain_number(const JobOption& option, const std::string& text) {
    if (text.find_first_not_of("0123456789") == std::string::npos) return text;
    try {
        if (option.value_name.starts_with("SIZE")) return std::to_string(parse_bytes(text));
        if (option.value_name != "TIME") return std::to_string(parse_count(text));
        const bool is_in_us = option.names == "thinktime" &&
                              text.find_first_not_of("0123456789.") == std::string::npos;
        const std::uint64_t ns = parse_time_ns(is_in_us ? text + "us" : text);
        return std::to_string((ns + kMicrosecond - 1) / kMicrosecond) + "us";
    } catch (const Error&) {
        return text;
    }
}

// Of those that systoll did not make and that hold a block; 0 if none does.
std::uint64_t shortest_file_of(const IoOptions& job) {
    std::uint64_t shortest = 0;
    for (const std::string& path : paths_of(job, 0)) {
        const std::uint64_t bytes = foreign_bytes_at(path);
        if (bytes >= job.least_block() && (shortest == 0 || bytes < shortest)) shortest = bytes;
    }
    return shortest;
}

void expand_files(IoOptions& job) {
    job.is_nameless = job.unlink && job.filenames.empty() && job.filename_format.empty();
    if (job.is_nameless && job.directories.empty()) job.directories = {temporary_directory()};
    // A path that begins with a slash stays where it is.
    for (std::string& path : job.filenames) {
        if (!job.directories.empty() && path.starts_with(job.directories[0] + "//"))
            path.erase(0, job.directories[0].size() + 1);
    }
    if (job.size.amount > 0 || job.file_bytes > 0) return;
    if (!job.is_nameless) job.file_bytes = shortest_file_of(job);
    if (job.file_bytes == 0)
        job.size = {std::max(kShorthandBytes, paths_of(job, 0).size() * job.least_block())};
}

void expand_length(IoOptions& job) {
    const bool has_limit = job.runtime_ns > 0 || job.number_ios > 0 || job.ops > 0;
    if (has_limit && !job.time_based && job.loops == 1 && job.io_size.amount == 0) {
        job.time_based = true;
        job.invalidates = false;
    }
    if (job.time_based && job.number_ios > 0) job.ops = std::exchange(job.number_ios, 0);
}

}  // namespace

bool is_shorthand(const Settings& settings) {
    return std::ranges::count(settings, Setting::Kind::kOption, &Setting::kind) ==
           std::ssize(settings);
}

Setting in_fio_spelling(Setting setting) {
    const JobOption* option = find_job_option(setting.key);
    if (option == nullptr || !setting.value) return setting;
    const std::string_view kind = option->value_name;
    const bool is_folder = kind == "FOLDER";
    if (!is_folder && !kind.starts_with("SIZE") && kind != "TIME" && kind != "N" && kind != "N[,N]")
        return setting;
    const std::string given = *std::exchange(setting.value, "");
    for (std::size_t start = 0; start < given.size();) {
        const std::size_t end = std::min(given.find_first_of(",:/-", start), given.size());
        const std::string part = given.substr(start, end - start);
        const std::string separator = given.substr(end, 1);
        *setting.value += is_folder ? part + (separator == ":" ? "\\:" : separator)
                                    : plain_number(*option, part) + separator;
        start = end + 1;
    }
    return setting;
}

JobList expand_shorthand(const Settings& line, const std::optional<Setting>& swept) {
    Settings named{{Setting::Kind::kSection, "io"}, {Setting::Kind::kOption, "unlink", "1"}};
    std::ranges::transform(line, std::back_inserter(named), in_fio_spelling);
    put_filenames_last(named);
    JobList list = list_jobs(named, {}, swept);
    IoOptions& job = list.jobs.front();
    expand_files(job);
    expand_length(job);
    if (job.depth == 0) job.depth = std::max(job.submit_batch, job.reap_min);
    return list;
}

}  // namespace systoll
