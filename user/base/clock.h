#pragma once

#include <cstdint>
#include <ctime>

namespace systoll {

constexpr std::uint64_t kMicrosecond = 1000;
constexpr std::uint64_t kMillisecond = 1000 * kMicrosecond;
constexpr std::uint64_t kSecond = 1000 * kMillisecond;
constexpr std::uint64_t kMinute = 60 * kSecond;
constexpr std::uint64_t kHour = 60 * kMinute;
constexpr std::uint64_t kDay = 24 * kHour;
constexpr std::uint64_t kNever = UINT64_MAX;

inline std::uint64_t to_ns(const timespec& time) {
    return static_cast<std::uint64_t>(time.tv_sec) * kSecond +
           static_cast<std::uint64_t>(time.tv_nsec);
}

inline std::uint64_t now_ns(clockid_t clock = CLOCK_MONOTONIC) {
    timespec now{};
    clock_gettime(clock, &now);
    return to_ns(now);
}

inline timespec to_timespec(std::uint64_t ns) {
    return {static_cast<time_t>(ns / kSecond), static_cast<long>(ns % kSecond)};
}

// The time left until a deadline on the monotonic clock, as ppoll wants it.
inline timespec time_until(std::uint64_t deadline_ns) {
    const std::uint64_t now = now_ns();
    return to_timespec(deadline_ns > now ? deadline_ns - now : 0);
}

inline void sleep_until(std::uint64_t deadline_ns) {
    const timespec deadline = to_timespec(deadline_ns);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, nullptr);
}

inline void sleep_for(std::uint64_t ns) {
    sleep_until(now_ns() + ns);
}

// The scheduler's period: the coarse clock moves once a tick.
inline std::uint32_t tick_ns() {
    timespec step{};
    clock_getres(CLOCK_MONOTONIC_COARSE, &step);
    return static_cast<std::uint32_t>(step.tv_nsec);
}

}  // namespace systoll
