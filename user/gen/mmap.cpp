// `mmap` moves its region between two places. Each starts a page table, and has an inaccessible
// mapping on both sides. Its counts therefore do not depend on address randomisation, which would
// otherwise decide whether the region spans two tables, and whether unmapping it frees one.
#include <fmt/core.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/units.h"
#include "gen/workload.h"

namespace systoll {
namespace {

enum Step : std::uint8_t { kMmap, kTouch, kMprotect, kMremap, kMunmap, kAll };
constexpr std::array<std::string_view, kAll + 1> kStepNames{"mmap",   "touch",  "mprotect",
                                                            "mremap", "munmap", "all"};

class MmapWorkload final : public Workload {
public:
    MmapWorkload(Step step, std::uint64_t pages)
        : step_(step), pages_(pages), bytes_(pages * host_page_bytes()) {}

    [[nodiscard]] Plan plan() const override {
        const std::string steps = step_ == kAll ? "mmap, touch, mprotect, mremap and munmap"
                                                : fmt::format("{} alone", kStepNames[step_]);
        return {"mmap",
                fmt::format("{}, on {}", steps, plural(pages_, "anonymous page")),
                {kStepNames.begin(), kStepNames.begin() + kAll}};
    }

    // The region moves between two places. Nothing else maps memory while the job runs, so they
    // stay free.
    //
    // What a step costs depends on the neighbours: a region that is alone in its page table takes
    // the table with it when it goes, and one beside a like mapping is merged with it. So each
    // place starts a page table, within an inaccessible mapping that keeps the tables in use.
    void set_up(Job& /*job*/) override {
        const std::uint64_t table_span =
            host_page_bytes() / sizeof(std::uint64_t) * host_page_bytes();
        const std::uint64_t stride = (bytes_ / table_span + 1) * table_span;
        void* fence =
            mmap(nullptr, 2 * stride + table_span, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (fence == MAP_FAILED) throw cannot_map();
        here_ = static_cast<char*>(fence) + table_span -
                reinterpret_cast<std::uintptr_t>(fence) % table_span;
        there_ = here_ + stride;
        if (mprotect(here_, bytes_, kReadWrite) != 0) throw cannot_map();
        munmap(there_, bytes_);
        if (step_ == kMprotect || step_ == kMremap) touch();
    }

    void run(Job& job) override {
        for (; job.wants_more(); job.count_op()) {
            if (step_ == kAll) {
                for (const Step step : {kMmap, kTouch, kMprotect, kMremap, kMunmap})
                    job.timed(step, [&] { take(job, step); });
            } else {
                take_alone(job);
            }
        }
    }

private:
    static constexpr int kReadWrite = PROT_READ | PROT_WRITE;

    static Error cannot_map() {
        return Error::system("cannot map the region", errno, "lower --pages");
    }

    // What a step needs undone before it can be repeated is done outside its time.
    void take_alone(Job& job) {
        job.timed(step_, [&] { take(job, step_); });
        if (step_ == kTouch) check(job.call(SYS_madvise, here_, bytes_, MADV_DONTNEED), "madvise");
        if (step_ == kMunmap) take(job, kMmap);
    }

    void take(Job& job, Step step) {
        long result = 0;
        if (step == kMmap) {
            protection_ = kReadWrite;
            result = job.call(SYS_mmap, here_, bytes_, long{kReadWrite},
                              long{MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED}, -1L, 0L);
        } else if (step == kTouch) {
            touch();
        } else if (step == kMprotect) {
            protection_ ^= PROT_WRITE;
            result = job.call(SYS_mprotect, here_, bytes_, protection_);
        } else if (step == kMremap) {
            result = job.call(SYS_mremap, here_, bytes_, bytes_,
                              long{MREMAP_MAYMOVE | MREMAP_FIXED}, there_);
            std::swap(here_, there_);
        } else {
            result = job.call(SYS_munmap, here_, bytes_);
        }
        check(result, kStepNames[step]);
    }

    void touch() {
        const std::uint64_t page = host_page_bytes();
        for (std::uint64_t at = 0; at < bytes_; at += page)
            static_cast<volatile char*>(here_)[at] = 1;
    }

    static void check(long result, std::string_view what) {
        if (result == -1) throw Error::system(std::string(what));
    }

    Step step_;
    std::uint64_t pages_;
    std::uint64_t bytes_;
    char* here_ = nullptr;
    char* there_ = nullptr;
    long protection_ = kReadWrite;
};

}  // namespace

std::unique_ptr<Workload> make_mmap_workload(const MmapOptions& options) {
    const auto* found = std::ranges::find(kStepNames, options.step);
    if (found == kStepNames.end())
        throw Error::usage(fmt::format("there is no step '{}'", options.step));
    return std::make_unique<MmapWorkload>(static_cast<Step>(found - kStepNames.begin()),
                                          options.pages);
}

}  // namespace systoll
