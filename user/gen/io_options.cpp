#include "gen/io_options.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace systoll {
namespace {

void complete_cache(IoOptions& options) {
    if (options.cache.empty())
        options.cache = options.direct.value_or(false) ? "direct" : "buffered";
    if (options.engine.empty())
        options.engine = options.sq_poll                ? "io_uring"
                         : options.cache == "dontcache" ? "pvsync2"
                                                        : "psync";
}

// As in fio: a synchronous engine has a depth of 1, and a batch is no larger than the depth.
void complete_depth(IoOptions& options) {
    if (options.depth == 0 || (options.engine != "libaio" && options.engine != "io_uring"))
        options.depth = 1;
    if (options.submit_batch == 0) options.submit_batch = options.depth;
    options.submit_batch = std::min(options.submit_batch, options.depth);
    options.reap_min = std::min(options.reap_min, options.depth);
    options.reap_max = std::clamp(options.reap_max, options.reap_min, options.depth);
}

}  // namespace

std::uint64_t IoOptions::least_block() const {
    return is_mixed() ? std::min(blocks[kReading].least, blocks[kWriting].least)
                      : blocks.at(reads() ? kReading : kWriting).least;
}

std::uint64_t IoOptions::most_block() const {
    return is_mixed() ? std::max(blocks[kReading].most, blocks[kWriting].most)
                      : blocks.at(reads() ? kReading : kWriting).most;
}

std::vector<std::string> conflicts_in(const IoOptions& options) {
    IoOptions job = options;
    complete_cache(job);
    const bool passes_flags =
        job.engine == "pvsync2" || job.engine == "libaio" || job.engine == "io_uring";
    const std::uint64_t files = job.filenames.empty() ? job.files : job.filenames.size();
    const std::uint64_t bytes_each = job.file_bytes > 0    ? job.file_bytes
                                     : job.size.is_percent ? 0
                                                           : job.size.amount / files;
    const bool has_size = job.file_bytes > 0 || (job.size.amount > 0 && !job.size.is_percent);
    std::vector<std::string> conflicts;
    for (const auto& [holds, conflict] : std::initializer_list<std::pair<bool, const char*>>{
             {job.direct && *job.direct != (job.cache == "direct"),
              "direct contradicts cache, so give only cache"},
             {job.cache == "dontcache" && !passes_flags,
              "that engine cannot pass RWF_DONTCACHE, so use ioengine=pvsync2"},
             {job.engine == "mmap" && job.cache != "buffered",
              "the mmap engine works only through the page cache"},
             {job.sq_poll && job.engine != "io_uring", "sqthread_poll needs ioengine=io_uring"},
             {job.time_based && job.runtime_ns == 0 && job.ops == 0, "time_based needs a runtime"},
             {job.files != 1 && job.files != files,
              "nrfiles disagrees with the files that filename names"},
             {has_size && bytes_each < job.least_block(),
              "size leaves less than one bs for each file"},
             {job.reads_back() && job.is_mixed(),
              "a verify method cannot go with a mixed pattern here"},
             {job.reads_back() && job.is_random() && !job.random_map,
              "a verify method cannot go with norandommap here"},
             {job.splits_cpus && job.cpus.empty(),
              "cpus_allowed_policy=split needs cpus_allowed"}}) {
        if (holds) conflicts.emplace_back(conflict);
    }
    return conflicts;
}

IoOptions completed(IoOptions options) {
    if (const std::vector<std::string> conflicts = conflicts_in(options); !conflicts.empty())
        throw Error::usage(join(conflicts, "; "));
    complete_cache(options);
    complete_depth(options);
    if (!options.filenames.empty()) options.files = options.filenames.size();
    return options;
}

}  // namespace systoll
