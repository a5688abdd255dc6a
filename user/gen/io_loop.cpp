#include "gen/io_loop.h"

#include <fcntl.h>
#include <fmt/core.h>

#include "base/error.h"
#include "base/units.h"
#include "gen/pattern.h"

namespace systoll {
namespace {

BlockOrder::Kind order_of(const IoOptions& options) {
    using enum BlockOrder::Kind;
    if (!options.is_random()) return kSequential;
    return options.random_map ? kShuffled : kRandom;
}

std::unique_ptr<Engine> make_engine(const EngineSetup& setup) {
    if (setup.options.engine == "libaio") return make_libaio_engine(setup);
    if (setup.options.engine == "io_uring") return make_uring_engine(setup);
    if (setup.options.engine == "mmap") return make_mmap_engine(setup);
    return make_sync_engine(setup);
}

}  // namespace

IoLoop::IoLoop(Job& job, const IoOptions& options, std::span<const IoFile> files,
               std::uint64_t bytes_each)
    : job_(job),
      options_(options),
      files_(files),
      percent_reads_(options.percent_reads()),
      drops_behind_(options.cache == "fadvise"),
      order_(order_of(options), bytes_each / options.block_bytes * files.size(),
             options.seed * 65537 + job.index()),
      unsynced_(files.size()),
      requests_(options.depth) {
    for (const IoFile& file : files) {
        fds_.push_back(file.reopen((options.writes() ? O_RDWR : O_RDONLY) |
                                   (options.cache == "direct" ? O_DIRECT : 0)));
        posix_fadvise(fds_.back().get(), 0, 0,
                      options.is_random() ? POSIX_FADV_RANDOM : POSIX_FADV_SEQUENTIAL);
    }
    const std::uint64_t page = host_page_bytes();
    const std::uint64_t stride = (options.block_bytes + page - 1) / page * page;
    buffers_.resize(stride * requests_.size() + page);
    const std::span<char> aligned =
        std::span(buffers_).subspan(-reinterpret_cast<std::uintptr_t>(buffers_.data()) % page);
    for (std::size_t slot = 0; slot < requests_.size(); slot++) {
        requests_[slot].slot = slot;
        requests_[slot].data = aligned.subspan(slot * stride, options.block_bytes);
        idle_.push_back(&requests_[slot]);
    }
    done_.reserve(requests_.size());
    engine_ = make_engine({job, options, fds_, bytes_each});
}

void IoLoop::run() {
    start_ns_ = now_ns();
    while (job_.wants_more(under_way())) {
        if (idle_.empty()) {
            commit();
            reap(options_.reap_min, options_.reap_max);
            continue;
        }
        if (options_.rate_iops != 0) keep_pace();
        start_one();
        if (queued_ == options_.submit_batch) commit();
        if (options_.fsync_every != 0 && writes_since_sync_ == options_.fsync_every) sync_files();
    }
    drain();
}

// Blocks are dealt out to the files in turn, as fio does.
void IoLoop::start_one() {
    Request& request = *idle_.back();
    idle_.pop_back();
    const std::uint64_t block = order_.next();
    request.file = block % fds_.size();
    request.offset = block / fds_.size() * options_.block_bytes;
    request.writes = percent_reads_ < 100 && order_.below(100) >= percent_reads_;
    if (request.writes) {
        fill_pattern(request.data, request.offset);
        // Someone else's file must never come to look like scratch, which a later run would remove.
        if (request.offset == 0 && !files_[request.file].is_scratch()) request.data[0] = '-';
        unsynced_[request.file] = true;
        writes_since_sync_++;
    }
    request.start_ns = job_.read_clock();
    engine_->queue(request);
    queued_++;
    started_++;
}

void IoLoop::commit() {
    if (std::exchange(queued_, 0) > 0) engine_->commit();
}

void IoLoop::reap(std::size_t least, std::size_t most) {
    done_.clear();
    engine_->reap(least, most, done_);
    for (Request* request : done_) finish(*request);
}

void IoLoop::drain() {
    commit();
    while (under_way() > 0)
        reap(std::min<std::size_t>(options_.reap_min, under_way()), options_.reap_max);
}

void IoLoop::finish(Request& request) {
    if (request.result != std::ssize(request.data)) fail(request);
    job_.record_time(request.writes ? kWrite : kRead, request.start_ns);
    if (options_.verify && !request.writes) {
        if (const auto damage = find_damage(request.data, request.offset)) {
            throw Error(fmt::format("verify failed: byte {} of {} is not what was written", *damage,
                                    files_[request.file].label()),
                        "if nothing else wrote to it, suspect the storage");
        }
    }
    if (drops_behind_) drop_behind(request);
    job_.count_op();
    idle_.push_back(&request);
}

void IoLoop::fail(const Request& request) const {
    const std::string what = fmt::format("{} at offset {} of {}", request.writes ? "write" : "read",
                                         request.offset, files_[request.file].label());
    if (request.result >= 0) {
        throw Error(
            fmt::format("short {}: {} of {} bytes", what, request.result, request.data.size()),
            request.writes ? "check that the disk is not full"
                           : "check that nothing truncates the file");
    }
    const int code = static_cast<int>(-request.result);
    throw Error::system("cannot " + what, code,
                        code == ENOSPC ? "free some space, or lower --size" : "");
}

// The kernel keeps a folio that the range only partly covers, and read-ahead makes large ones. So a
// sequential job names all that it has passed since the last boundary that no folio crosses.
void IoLoop::drop_behind(const Request& request) {
    const std::uint64_t unit = options_.is_random() ? host_page_bytes() : 4 << 20;
    const std::uint64_t first = request.offset / unit * unit;
    std::uint64_t end = request.offset + request.data.size();
    if (options_.is_random()) end = (end + unit - 1) / unit * unit;
    job_.call(SYS_fadvise64, fds_[request.file].get(), first, end - first, POSIX_FADV_DONTNEED);
}

// What is under way finishes first, so that no latency includes the pause.
void IoLoop::keep_pace() {
    const std::uint64_t due_ns =
        start_ns_ + static_cast<std::uint64_t>(static_cast<double>(started_) * 1e9 /
                                               static_cast<double>(options_.rate_iops));
    if (now_ns() >= due_ns) return;
    drain();
    const timespec due = to_timespec(due_ns);
    job_.call(SYS_clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME, &due, nullptr);
}

void IoLoop::sync_files() {
    drain();
    writes_since_sync_ = 0;
    for (std::size_t file = 0; file < fds_.size(); file++) {
        if (!unsynced_[file]) continue;
        unsynced_[file] = false;
        job_.timed(kFsync, [&] {
            if (job_.call(SYS_fsync, fds_[file].get()) == 0) return;
            const int code = errno;
            throw Error::system("cannot sync " + files_[file].label(), code);
        });
    }
}

}  // namespace systoll
