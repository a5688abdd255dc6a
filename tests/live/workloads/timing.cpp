// Jobs that time themselves. The sleeps under test are nanosleep; all others are clock_nanosleep.
#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <numeric>
#include <thread>

#include "base/clock.h"
#include "workload.h"

namespace systoll::workload {
namespace {

std::uint64_t timed_sleep(std::uint64_t ns) {
    const timespec length = to_timespec(ns);
    const std::uint64_t start_ns = now_ns();
    require(syscall(SYS_nanosleep, &length, nullptr) == 0, "nanosleep");
    return now_ns() - start_ns;
}

// sleep-then-work: 0.5 s asleep, then 0.5 s of CPU time reading /dev/zero.
void sleep_then_work(const Arguments& /*arguments*/) {
    const int zero = open("/dev/zero", O_RDONLY);
    std::vector<char> buffer(std::size_t{16} << 20);
    ready();
    report("slept_ns", timed_sleep(500 * kMillisecond));
    const std::uint64_t start_ns = now_ns();
    const std::uint64_t start_cpu_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
    std::uint64_t cpu_ns = 0;
    while (cpu_ns < 500 * kMillisecond) {
        require(read(zero, buffer.data(), buffer.size()) > 0, "read");
        cpu_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns;
    }
    report("elapsed_ns", now_ns() - start_ns);
    report("cpu_ns", cpu_ns);
}

// migrating COUNT: sleeps until that many have ended on another CPU than they began on.
void migrating(const Arguments& arguments) {
    const std::vector<int> cpus = allowed_cpus();
    require(cpus.size() >= 2, "two CPUs are needed");
    pin(cpus[0]);
    ready();
    std::uint64_t slept_ns = 0;
    std::uint64_t awake_ns = 0;
    for (int migrations = 0; migrations < number(arguments, 0);) {
        const int from = sched_getcpu();
        const std::jthread mover([&] {
            sleep_for(10 * kMillisecond);
            pin(from == cpus[0] ? cpus[1] : cpus[0], getpid());
        });
        const std::uint64_t before_ns = queued_ns() + now_ns(CLOCK_THREAD_CPUTIME_ID);
        slept_ns += timed_sleep(50 * kMillisecond);
        awake_ns += now_ns(CLOCK_THREAD_CPUTIME_ID) + queued_ns() - before_ns;
        if (sched_getcpu() != from) migrations++;
    }
    report("slept_ns", slept_ns);
    report("awake_ns", awake_ns);
}

// yielding: gives way to a spinning thread on the same CPU, and so waits without ever blocking.
void yielding(const Arguments& /*arguments*/) {
    pin(allowed_cpus().front());
    ready();
    std::atomic<bool> done = false;
    const std::jthread rival([&] {
        while (!done) continue;
    });
    const std::uint64_t before_ns = queued_ns();
    const std::uint64_t end_ns = now_ns() + 500 * kMillisecond;
    while (now_ns() < end_ns) sched_yield();
    report("runnable_ns", queued_ns() - before_ns);
    done = true;
}

// sleeps: 190 of 2 ms, 9 of 20 ms and one of 200 ms. Reports what it saw one rank above the
// percentiles, which bounds them under any definition of rank.
void sleeps(const Arguments& /*arguments*/) {
    std::vector<std::uint64_t> times_ns;
    times_ns.reserve(200);
    ready();
    for (int i = 0; i < 190; i++) times_ns.push_back(timed_sleep(2 * kMillisecond));
    for (int i = 0; i < 9; i++) times_ns.push_back(timed_sleep(20 * kMillisecond));
    times_ns.push_back(timed_sleep(200 * kMillisecond));
    std::ranges::sort(times_ns);
    report("slept_ns", std::reduce(times_ns.begin(), times_ns.end()));
    report("p50_ns", times_ns[100]);
    report("p99_ns", times_ns[198]);
    report("max_ns", times_ns.back());
}

// flood: 3,000 short sleeps, with one long one near the end.
void flood(const Arguments& /*arguments*/) {
    ready();
    for (int i = 0; i < 3000; i++) timed_sleep(i == 2900 ? 300 * kMillisecond : 100'000);
}

}  // namespace

Jobs timing_jobs() {
    return {{"sleep-then-work", sleep_then_work},
            {"migrating", migrating},
            {"yielding", yielding},
            {"sleeps", sleeps},
            {"flood", flood}};
}

}  // namespace systoll::workload
