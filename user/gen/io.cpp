#include <fcntl.h>
#include <fmt/core.h>
#include <sys/uio.h>

#include "base/error.h"
#include "base/units.h"
#include "gen/io_files.h"
#include "gen/io_loop.h"
#include "gen/residency.h"

namespace systoll {
namespace {

// Support depends on the kernel and the filesystem together, so only a real read can tell.
void probe_cache_mode(const IoFile& file, const IoOptions& options) {
    const bool direct = options.cache == "direct";
    if (!direct && options.cache != "dontcache") return;
    const Fd fd = file.reopen(O_RDONLY | (direct ? O_DIRECT : 0));
    posix_fadvise(fd.get(), 0, 0, POSIX_FADV_RANDOM);
    const Mapping buffer(options.block_bytes);
    const iovec vector{buffer.as<char>().data(), direct ? options.block_bytes : 1};
    if (preadv2(fd.get(), &vector, 1, 0, options.rw_flags()) >= 0) return;
    const int code = errno;
    if (direct && code == EINVAL) {
        throw Error(fmt::format("--bs={} is misaligned for direct I/O on {}", options.block_bytes,
                                file.label()),
                    "use a multiple of the device's logical block size, such as 4k");
    }
    if (!direct && code == EOPNOTSUPP) {
        throw Error("this kernel or filesystem has no RWF_DONTCACHE for " + file.label(),
                    "the nearest mode is --cache=fadvise");
    }
    throw Error::system("cannot read " + file.label(), code);
}

class IoWorkload final : public Workload {
public:
    IoWorkload(IoOptions options, const IoFiles& files, const Progress& progress)
        : options_(std::move(options)), files_(files) {
        for (const IoFile& file : files.all()) {
            probe_cache_mode(file, options_);
            if (options_.start == "cold") make_cold(file, progress);
            if (options_.start == "warm") make_warm(file, files.bytes_each(), progress);
        }
        start_pages_ = count_resident();
    }

    [[nodiscard]] Plan plan() const override {
        const std::uint64_t files = options_.files;
        std::string text = fmt::format(
            "{} {} of {} blocks over {} in {}, {}{}", options_.cache, options_.pattern,
            format_bytes(static_cast<double>(options_.block_bytes)),
            format_bytes(static_cast<double>(files_.bytes_each() * files)), plural(files, "file"),
            options_.engine, options_.sq_poll ? " with SQPOLL" : "");
        if (options_.depth > 1)
            text += fmt::format(" at depth {}, submitting {} and reaping {}", options_.depth,
                                options_.submit_batch, options_.reap_min);
        return {options_.name,
                text,
                {"read", "write", "fsync"},
                1,
                files_.bytes_each() / options_.block_bytes * files};
    }

    void set_up(Job& job) override {
        loop_.emplace(job, options_, files_.of_job(job.index()), files_.bytes_each());
    }
    void run(Job& /*job*/) override { loop_.value().run(); }

    void conclude(WorkloadResult& result) const override {
        const std::uint64_t pages_each =
            (files_.bytes_each() + host_page_bytes() - 1) / host_page_bytes();
        result.bytes_per_op = options_.block_bytes;
        result.residency = {options_.start, pages_each * files_.all().size(), start_pages_,
                            count_resident()};
    }

private:
    [[nodiscard]] std::optional<std::uint64_t> count_resident() const {
        std::uint64_t total = 0;
        for (const IoFile& file : files_.all()) {
            const auto pages = resident_pages(file, files_.bytes_each());
            if (!pages) return std::nullopt;
            total += *pages;
        }
        return total;
    }

    IoOptions options_;
    const IoFiles& files_;
    std::optional<std::uint64_t> start_pages_;
    std::optional<IoLoop> loop_;
};

}  // namespace

std::unique_ptr<Workload> make_io_workload(const IoOptions& options, std::uint32_t jobs,
                                           IoFiles& files, const Progress& progress) {
    IoOptions complete = completed(options);
    files.provide(complete, jobs, progress);
    return std::make_unique<IoWorkload>(std::move(complete), files, progress);
}

}  // namespace systoll
