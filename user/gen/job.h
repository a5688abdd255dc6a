// One process of a workload: when to stop, and where to count. None of that costs a syscall.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <span>
#include <string_view>

#include "abi.h"
#include "base/clock.h"
#include "base/fd.h"

namespace systoll {

// How operations are timed: two reads for each, or none.
enum class Clock : std::uint8_t { kNone, kVdso, kSyscall };

inline Clock clock_named(std::string_view name) {
    if (name == "none") return Clock::kNone;
    return name == "syscall" ? Clock::kSyscall : Clock::kVdso;
}

// Memory that a job shares with systoll, so its counts outlive it.
struct alignas(64) Board {
    struct Times {
        std::uint64_t total_ns;
        std::uint64_t max_ns;
        std::array<std::uint64_t, TIME_BUCKETS> buckets;
    };
    static constexpr std::size_t kMostKinds = 5;

    std::atomic<bool> stop;
    std::atomic<bool> ramp_is_over;  // and the job has yet to begin counting
    std::atomic<std::uint64_t> ops;
    std::uint64_t ramp_ops;  // of those
    std::uint64_t start_ns;
    std::uint64_t end_ns;
    std::array<std::uint64_t, 512> calls;  // by syscall number
    std::array<Times, kMostKinds> times;
    // Of gen io: reads, writes and syncs, whether or not they are timed.
    std::array<std::uint64_t, 3> ios;
    std::array<std::uint64_t, 3> io_bytes;
    std::array<char, 1024> error;
};

class Job {
public:
    Job(std::uint32_t index, std::uint64_t limit, Clock clock, Board& board,
        std::span<const Fd> files)
        : index_(index), limit_(limit), clock_(clock), board_(board), files_(files) {}

    [[nodiscard]] std::uint32_t index() const { return index_; }
    [[nodiscard]] std::span<const Fd> files() const { return files_; }
    [[nodiscard]] bool wants_more() const {
        return done_ < limit_ && !board_.stop.load(std::memory_order_relaxed);
    }
    void count_op() { board_.ops.store(++done_, std::memory_order_relaxed); }
    void count_io(std::size_t kind, std::uint64_t bytes) {
        board_.ios[kind]++;
        board_.io_bytes[kind] += bytes;
    }
    // True once, when its ramp is over. What it has measured until then is dropped.
    bool begins_counting() {
        if (!board_.ramp_is_over.load(std::memory_order_relaxed)) return false;
        board_.ramp_is_over = false;
        board_.ramp_ops = done_;
        board_.start_ns = now_ns();
        board_.times = {};
        board_.ios = board_.io_bytes = {};
        return true;
    }

    // Every syscall of a running job goes through here, which is what makes its counts known.
    template <typename... Arguments>
    long call(long number, Arguments... arguments) {
        const long result = syscall(number, arguments...);
        board_.calls[number]++;
        return result;
    }
    // For a call that a library makes.
    void count_call(long number) { board_.calls[number]++; }

    std::uint64_t read_clock() {
        if (clock_ != Clock::kSyscall) return clock_ == Clock::kVdso ? now_ns() : 0;
        timespec now{};
        call(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
        return to_ns(now);
    }

    void record_time(std::size_t kind, std::uint64_t start_ns) {
        if (clock_ == Clock::kNone) return;
        const std::uint64_t ns = read_clock() - start_ns;
        Board::Times& times = board_.times[kind];
        times.total_ns += ns;
        times.max_ns = std::max(times.max_ns, ns);
        times.buckets[time_bucket(ns)]++;
    }

    template <typename Operation>
    void timed(std::size_t kind, const Operation& operation) {
        const std::uint64_t start_ns = read_clock();
        operation();
        record_time(kind, start_ns);
    }

private:
    std::uint32_t index_;
    std::uint64_t limit_;
    std::uint64_t done_ = 0;
    Clock clock_;
    Board& board_;
    std::span<const Fd> files_;
};

}  // namespace systoll
