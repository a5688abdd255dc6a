#include <fcntl.h>
#include <fmt/core.h>
#include <sys/uio.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "gen/io_files.h"
#include "gen/io_loop.h"
#include "gen/job_list.h"
#include "gen/residency.h"

namespace systoll {
namespace {

constexpr std::size_t kMostDescribed = 4;

// Support depends on the kernel and the filesystem together, so only a real read can tell.
void probe_cache_mode(const IoFile& file, const IoOptions& options) {
    const bool direct = options.cache == "direct";
    if (!direct && options.cache != "dontcache") return;
    const Fd fd = file.reopen(O_RDONLY | (direct ? O_DIRECT : 0));
    posix_fadvise(fd.get(), 0, 0, POSIX_FADV_RANDOM);
    const Mapping buffer(options.least_block());
    const iovec vector{buffer.as<char>().data(), direct ? options.least_block() : 1};
    if (preadv2(fd.get(), &vector, 1, 0, options.rw_flags()) >= 0) return;
    const int code = errno;
    if (direct && code == EINVAL) {
        throw Error(fmt::format("--bs={} is misaligned for direct I/O on {}", options.least_block(),
                                file.label()),
                    "use a multiple of the device's logical block size, such as 4k");
    }
    if (!direct && code == EOPNOTSUPP) {
        throw Error("this kernel or filesystem has no RWF_DONTCACHE for " + file.label(),
                    "the nearest mode is --cache=fadvise");
    }
    throw Error::system("cannot read " + file.label(), code);
}

std::vector<IoOptions> all_completed(std::vector<IoOptions> options) {
    for (IoOptions& each : options) each = completed(std::move(each));
    return options;
}

class IoWorkload final : public Workload {
public:
    IoWorkload(std::vector<IoOptions> options, IoFiles& files, const Progress& progress)
        : options_(all_completed(std::move(options))), jobs_(files.provide(options_, progress)) {
        plan_jobs();
        std::map<const IoFile*, const IoOptions*> last_users;
        for (std::size_t i = 0; i < jobs_.size(); i++) {
            const IoJob& job = jobs_[i];
            for (const FileRange& range : job.ranges) {
                std::uint64_t& end = ends_[range.file];
                end = std::max(end, std::min(range.offset + range.bytes, range.file_bytes));
                const IoOptions* before = std::exchange(last_users[range.file], job.options);
                if (before == job.options) continue;
                probe_cache_mode(*range.file, *job.options);
                // A job that starts late must not change the cache that an earlier one starts with.
                if (before == nullptr || !plans_[i].starts_late())
                    prepare(*range.file, end, *job.options, progress);
            }
        }
        start_pages_ = count_resident();
    }

    [[nodiscard]] Plan plan() const override {
        return {options_[0].name, description(), {"read", "write", "fsync"}, 1, plans_};
    }

    [[nodiscard]] std::vector<Fd> open_files(std::uint32_t job) const override {
        return open_files_of(jobs_[job]);
    }
    void set_up(Job& job) override {
        loop_.emplace(job, jobs_[job.index()], plans_[job.index()].starts_late());
    }
    void run(Job& /*job*/) override { loop_.value().run(); }

    void conclude(WorkloadResult& result) const override {
        std::uint64_t bytes = 0;
        for (const PartResult& group : result.groups)
            bytes += group.kinds[kReading].bytes + group.kinds[kWriting].bytes;
        result.bytes_per_op =
            result.ops > 0 ? (bytes + result.ops / 2) / result.ops : options_[0].least_block();
        std::uint64_t pages = 0;
        for (const auto& [file, end] : ends_)
            pages += (end + host_page_bytes() - 1) / host_page_bytes();
        result.residency = {options_[0].start, pages, start_pages_, count_resident()};
    }

private:
    static void prepare(const IoFile& file, std::uint64_t end, const IoOptions& options,
                        const Progress& progress) {
        if (options.start == "cold") make_cold(file, progress);
        if (options.start == "warm") make_warm(file, end, progress);
    }

    void plan_jobs() {
        const std::vector<std::uint32_t> groups = groups_of(options_);
        std::uint32_t stage = 0;
        for (std::size_t i = 0; i < options_.size(); i++) {
            const IoOptions& job = options_[i];
            if (job.stonewall && i > 0) stage++;
            plans_.insert(plans_.end(), job.copies,
                          {job.name, clock_named(job.clock), UINT64_MAX, stage, groups[i],
                           job.delay_ns, job.ramp_ns, job.runtime_ns > 0 ? job.runtime_ns : kNever,
                           job.exit_all, !job.group_reporting});
        }
    }

    [[nodiscard]] std::string description() const {
        std::vector<std::string> texts;
        for (const IoOptions& job : options_) {
            if (std::ranges::count(texts, job_text(job)) == 0) texts.push_back(job_text(job));
            if (texts.size() > kMostDescribed) break;
        }
        if (texts.size() > kMostDescribed) texts.back() = "and more";
        // One job's files are what its copies each have, or share.
        std::uint64_t bytes = options_.size() == 1 ? jobs_[0].pass_bytes : 0;
        for (const auto& [file, end] : ends_) bytes += options_.size() > 1 ? end : 0;
        return fmt::format("{}, over {} in {}", join(texts, "; "), format_bytes(real(bytes)),
                           plural(options_.size() == 1 ? options_[0].files : ends_.size(), "file"));
    }

    [[nodiscard]] std::optional<std::uint64_t> count_resident() const {
        std::uint64_t total = 0;
        for (const auto& [file, end] : ends_) {
            const auto pages = resident_pages(*file, end);
            if (!pages) return std::nullopt;
            total += *pages;
        }
        return total;
    }

    std::vector<IoOptions> options_;
    std::vector<IoJob> jobs_;
    std::vector<JobPlan> plans_;
    std::map<const IoFile*, std::uint64_t> ends_;  // of what any job uses
    std::optional<std::uint64_t> start_pages_;
    std::optional<IoLoop> loop_;
};

}  // namespace

std::unique_ptr<Workload> make_io_workload(std::vector<IoOptions> options, IoFiles& files,
                                           const Progress& progress) {
    return std::make_unique<IoWorkload>(std::move(options), files, progress);
}

}  // namespace systoll
