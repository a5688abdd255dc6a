#include "gen/io_loop.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>

#include "base/error.h"
#include "base/units.h"
#include "core/tally.h"
#include "gen/pattern.h"

namespace systoll {
namespace {

// So that a long pause does not delay the end of the run.
constexpr std::uint64_t kLongestSleep = 100 * kMillisecond;

std::unique_ptr<Engine> make_engine(const EngineSetup& setup) {
    if (setup.options.engine == "libaio") return make_libaio_engine(setup);
    if (setup.options.engine == "io_uring") return make_uring_engine(setup);
    if (setup.options.engine == "mmap") return make_mmap_engine(setup);
    return make_sync_engine(setup);
}

int open_flags(const IoOptions& options) {
    const int sync = options.open_sync == "dsync"                              ? O_DSYNC
                     : options.open_sync == "sync" || options.open_sync == "1" ? O_SYNC
                                                                               : 0;
    return (options.writes() ? O_RDWR : O_RDONLY) | (options.cache == "direct" ? O_DIRECT : 0) |
           sync;
}

void advise(const Fd& file, const IoOptions& options) {
    const bool is_random = options.advice == "1" ? options.is_random() : options.advice == "random";
    if (options.advice != "0")
        posix_fadvise(file.get(), 0, 0, is_random ? POSIX_FADV_RANDOM : POSIX_FADV_SEQUENTIAL);
}

void keep_to_cpus(const IoJob& spec) {
    const std::vector<int>& cpus = spec.options->cpus;
    cpu_set_t allowed{};
    for (std::size_t i = 0; i < cpus.size(); i++) {
        if (!spec.options->splits_cpus || i == (spec.number - 1) % cpus.size())
            CPU_SET(cpus[i], &allowed);
    }
    if (!cpus.empty() && sched_setaffinity(0, sizeof(allowed), &allowed) != 0)
        throw Error::system("cannot run on those CPUs", errno,
                            "give cpus_allowed some that are online");
}

}  // namespace

std::vector<Fd> open_files_of(const IoJob& spec) {
    std::vector<Fd> files;
    for (const FileRange& range : spec.ranges)
        advise(files.emplace_back(range.file->reopen(open_flags(*spec.options))), *spec.options);
    return files;
}

IoLoop::IoLoop(Job& job, const IoJob& spec, bool starts_late)
    : job_(job),
      options_(*spec.options),
      ranges_(spec.ranges),
      starts_late_(starts_late),
      drops_behind_(options_.cache == "fadvise"),
      invalidates_(options_.invalidates && options_.start == "cold" && options_.cache != "direct"),
      order_(spec),
      fds_(job.files()),
      requests_(options_.depth) {
    keep_to_cpus(spec);
    const std::uint64_t page = host_page_bytes();
    const std::uint64_t stride = (options_.most_block() + page - 1) / page * page;
    buffers_.resize(stride * requests_.size() + page);
    const std::span<char> aligned =
        std::span(buffers_).subspan(-reinterpret_cast<std::uintptr_t>(buffers_.data()) % page);
    for (std::size_t slot = 0; slot < requests_.size(); slot++) {
        requests_[slot].slot = slot;
        requests_[slot].buffer = &aligned[slot * stride];
        idle_.push_back(&requests_[slot]);
    }
    for (const Direction each : {kReading, kWriting}) {
        const std::uint64_t rate =
            options_.rate_bytes.at(each) > 0
                ? options_.rate_bytes.at(each)
                : options_.rate_iops.at(each) * options_.blocks.at(each).least;
        ns_for_each_byte_.at(each) = rate > 0 ? 1e9 / real(rate) : 0;
    }
    if (options_.reads_back()) replay_.emplace(order_);
    done_.reserve(requests_.size());
    engine_ = make_engine({job, options_, fds_, ranges_});
}

void IoLoop::run() {
    paced_since_ns_ = now_ns();
    for (bool is_first = true; job_.wants_more() && order_.begin_pass(); is_first = false) {
        if (is_first ? starts_late_ && options_.start == "cold" : invalidates_) invalidate_all();
        const std::uint64_t writes_before = writes_;
        run_pass();
        drain();
        for (std::size_t file = 0; options_.end_fsync && options_.writes() &&
                                   !order_.has_just_synced() && file < fds_.size();
             file++) {
            sync({IoStep::kFsync, file});
            drain();
        }
        if (replay_) read_back(writes_ - writes_before);
    }
}

// Returns whether the job is to go on.
bool IoLoop::make_room() {
    while (idle_.empty()) {
        commit();
        reap(options_.reap_min, options_.reap_max);
    }
    if (job_.begins_counting()) {
        paced_since_ns_ = now_ns();
        paced_bytes_ = {};
    }
    return job_.wants_more();
}

void IoLoop::run_pass() {
    const bool is_paced = ns_for_each_byte_[kReading] > 0 || ns_for_each_byte_[kWriting] > 0;
    const auto pace = [&](Direction wanted) { return is_paced ? keep_pace(wanted) : wanted; };
    while (make_room()) {
        const std::optional<IoStep> step = order_.next(pace);
        if (!step || (is_paced && !job_.wants_more())) return;
        if (step->kind >= IoStep::kFsync) {
            sync(*step);
            continue;
        }
        if (step->starts_over && invalidates_) invalidate(step->file);
        paced_bytes_[step->kind] += step->bytes;
        issue(*step);
        if (options_.think_ns > 0 && ++started_ % options_.think_every == 0) {
            drain();
            pause_until(now_ns() + options_.think_ns);
        }
    }
}

// The same order again gives the same places.
void IoLoop::read_back(std::uint64_t writes) {
    IoOrder& replay = replay_.value();
    if (!job_.wants_more() || !replay.begin_pass()) return;
    if (invalidates_) invalidate_all();
    while (std::optional<IoStep> step = replay.next([](Direction wanted) { return wanted; })) {
        if (step->kind != IoStep::kWrite) continue;
        if (writes-- == 0 || !make_room()) break;
        step->kind = IoStep::kRead;
        issue(*step);
    }
    drain();
}

// Inlined, for the reason that SynchronousEngine gives.
[[gnu::always_inline]] inline void IoLoop::issue(const IoStep& step) {
    Request& request = *idle_.back();
    idle_.pop_back();
    static_cast<IoStep&>(request) = step;
    if (request.writes()) {
        fill_pattern(request.data(), request.offset);
        // Someone else's file must never come to look like scratch, which a later run would remove.
        if (request.offset == 0 && !ranges_[request.file].file->is_scratch())
            request.buffer[0] = '-';
        writes_++;
    }
    request.start_ns = job_.read_clock();
    engine_->queue(request);
    if (++queued_ == options_.submit_batch) commit();
}

void IoLoop::sync(const IoStep& step) {
    if (engine_->queues_syncs()) return issue(step);
    commit();
    job_.timed(IoStep::kFsync, [&] {
        if (engine_->sync(job_, step, fds_[step.file].get()) == 0) return;
        const int code = errno;
        throw Error::system("cannot sync " + ranges_[step.file].file->label(), code);
    });
    job_.count_io(IoStep::kFsync, 0);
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
    if (request.result != std::ssize(request.data())) fail(request);
    const IoStep::Kind kind = std::min(request.kind, IoStep::kFsync);
    job_.record_time(kind, request.start_ns);
    job_.count_io(kind, request.bytes);
    idle_.push_back(&request);
    if (request.syncs()) return;
    if (options_.verify && !request.writes()) {
        if (const auto damage = find_damage(request.data(), request.offset)) {
            throw Error(fmt::format("verify failed: byte {} of {} is not what was written", *damage,
                                    ranges_[request.file].file->label()),
                        "if it was all written, and nothing else wrote to it, suspect the storage");
        }
    }
    if (drops_behind_) drop_behind(request);
    job_.count_op();
}

void IoLoop::fail(const Request& request) const {
    const std::string what = fmt::format("{} at offset {} of {}",
                                         request.syncs()    ? "sync"
                                         : request.writes() ? "write"
                                                            : "read",
                                         request.offset, ranges_[request.file].file->label());
    if (request.result >= 0) {
        throw Error(fmt::format("short {}: {} of {} bytes", what, request.result, request.bytes),
                    request.writes() ? "check that the disk is not full"
                                     : "check that nothing truncates the file");
    }
    const int code = static_cast<int>(-request.result);
    const bool may_be_misaligned = code == EINVAL && options_.cache == "direct";
    throw Error::system(
        "cannot " + what, code,
        code == ENOSPC ? "free some space, or lower --size"
        : may_be_misaligned
            ? "for direct I/O, sizes and offsets must be multiples of the device's block"
            : "");
}

// The kernel keeps a folio that the range only partly covers, and read-ahead makes large ones. So a
// sequential job names all that it has passed since the last boundary that no folio crosses.
void IoLoop::drop_behind(const Request& request) {
    const std::uint64_t unit = options_.is_random() ? host_page_bytes() : 4 << 20;
    const std::uint64_t first = request.offset / unit * unit;
    std::uint64_t end = request.offset + request.bytes;
    if (options_.is_random()) end = (end + unit - 1) / unit * unit;
    job_.call(SYS_fadvise64, fds_[request.file].get(), first, end - first, POSIX_FADV_DONTNEED);
}

void IoLoop::invalidate(std::size_t file) {
    job_.call(SYS_fadvise64, fds_[file].get(), ranges_[file].offset, ranges_[file].bytes,
              POSIX_FADV_DONTNEED);
}

void IoLoop::invalidate_all() {
    for (std::size_t file = 0; file < fds_.size(); file++) invalidate(file);
}

// Each direction has its own rate, and in a mix the one that is due first goes.
Direction IoLoop::keep_pace(Direction wanted) {
    const auto due_ns = [&](Direction each) {
        return paced_since_ns_ + scaled(paced_bytes_[each], ns_for_each_byte_[each]);
    };
    const std::uint64_t now = now_ns();
    if (due_ns(wanted) <= now) return wanted;
    const Direction other = wanted == kReading ? kWriting : kReading;
    const bool has_other = options_.is_mixed() && options_.read_pct > 0 && options_.read_pct < 100;
    const Direction chosen = has_other && due_ns(other) < due_ns(wanted) ? other : wanted;
    if (due_ns(chosen) <= now) return chosen;
    drain();  // so that no latency includes the pause
    pause_until(due_ns(chosen));
    return chosen;
}

void IoLoop::pause_until(std::uint64_t due_ns) {
    for (std::uint64_t now = now_ns(); now < due_ns && job_.wants_more(); now = now_ns()) {
        const timespec until = to_timespec(std::min(due_ns, now + kLongestSleep));
        job_.call(SYS_clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME, &until, nullptr);
    }
}

}  // namespace systoll
