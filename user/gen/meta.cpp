#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/units.h"
#include "gen/scratch.h"
#include "gen/workload.h"

namespace systoll {
namespace {

enum Kind : std::uint8_t { kCreate, kRead, kStat, kDelete };

// Each job has a folder, and takes a batch of files through the four kinds in turn.
class MetaWorkload final : public Workload {
public:
    explicit MetaWorkload(const MetaOptions& options)
        : options_(options), scratch_(options.directory), content_(options.file_bytes, 'x') {}

    [[nodiscard]] Plan plan() const override {
        return {"meta",
                fmt::format("create, read, stat and delete of {}-byte files in {}",
                            format_exact(options_.file_bytes), options_.directory),
                {"create", "read", "stat", "delete"}};
    }

    void set_up(Job& job) override {
        const std::string path = fmt::format("{}/{}", scratch_.path(), job.index());
        if (mkdir(path.c_str(), 0700) == 0)
            folder_ = Fd(open(path.c_str(), O_DIRECTORY | O_CLOEXEC));
        if (!folder_) throw Error::system("cannot create the job's folder");
        for (std::uint64_t i = 0; i < options_.files; i++)
            names_.push_back(fmt::format("file-{}", i));
    }

    void run(Job& job) override {
        for (std::uint64_t op = 0; job.wants_more(); op++, job.count_op()) {
            const auto kind = static_cast<Kind>(op / names_.size() % 4);
            const char* name = names_[op % names_.size()].c_str();
            job.timed(kind, [&] { perform(job, kind, name); });
        }
    }

private:
    void perform(Job& job, Kind kind, const char* name) {
        struct stat about{};
        if (kind == kStat) {
            check(job.call(SYS_newfstatat, folder_.get(), name, &about, 0), "stat", name);
        } else if (kind == kDelete) {
            check(job.call(SYS_unlinkat, folder_.get(), name, 0), "delete", name);
        } else {
            const bool creates = kind == kCreate;
            const long fd = check(job.call(SYS_openat, folder_.get(), name,
                                           creates ? O_WRONLY | O_CREAT | O_EXCL : O_RDONLY, 0600),
                                  "open", name);
            const char* what = creates ? "write" : "read";
            const long moved = check(
                job.call(creates ? SYS_write : SYS_read, fd, content_.data(), content_.size()),
                what, name);
            if (moved != std::ssize(content_)) {
                throw Error(fmt::format("short {} of {}: {} of {} bytes", what, name, moved,
                                        content_.size()),
                            "check that the disk is not full");
            }
            check(job.call(SYS_close, fd), "close", name);
        }
    }

    static long check(long result, const char* what, const char* name) {
        const int code = errno;
        if (result < 0) throw Error::system(fmt::format("cannot {} {}", what, name), code);
        return result;
    }

    MetaOptions options_;
    ScratchFolder scratch_;
    std::string content_;
    Fd folder_;
    std::vector<std::string> names_;
};

}  // namespace

std::unique_ptr<Workload> make_meta_workload(const MetaOptions& options, std::uint32_t jobs) {
    if (options.file_bytes > 64 << 20)
        throw Error::usage("--size is too large for small files",
                           "give at most 64M, or use gen io");
    const std::uint64_t pages = (options.file_bytes + host_page_bytes() - 1) / host_page_bytes();
    require_space(options.directory, pages * host_page_bytes() * options.files * jobs);
    return std::make_unique<MetaWorkload>(options);
}

}  // namespace systoll
