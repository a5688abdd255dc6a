#include "subjects/profile/timer.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "base/clock.h"

namespace systoll {
namespace {

int open_timer(std::uint64_t period_ns, pid_t pid, int cpu) {
    perf_event_attr timer{};
    timer.size = sizeof(timer);
    timer.type = PERF_TYPE_SOFTWARE;
    timer.config = PERF_COUNT_SW_CPU_CLOCK;
    timer.sample_period = period_ns;
    timer.exclude_idle = 1;
    return static_cast<int>(
        syscall(SYS_perf_event_open, &timer, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC));
}

}  // namespace

// In a guest it is mostly the hypervisor's time, which no probe can see. A loop that reads the
// clock sees each interrupt as a gap.
std::optional<std::uint64_t> measure_timer_interrupt_ns() {
    constexpr std::uint64_t kPeriodNs = 200 * kMicrosecond;
    constexpr int kPeriods = 9;
    const Fd timer(open_timer(kPeriodNs, 0, -1));
    if (!timer) return std::nullopt;
    std::array<std::uint64_t, kPeriods> gaps_ns{};
    for (std::uint64_t& longest_ns : gaps_ns) {
        std::uint64_t time_ns = now_ns();
        for (const std::uint64_t end_ns = time_ns + kPeriodNs; time_ns < end_ns;) {
            const std::uint64_t before_ns = std::exchange(time_ns, now_ns());
            longest_ns = std::max(longest_ns, time_ns - before_ns);
        }
    }
    std::ranges::sort(gaps_ns);
    return std::min(gaps_ns[kPeriods / 2], kPeriodNs);
}

std::vector<Link> attach_to_timers(const bpf_program* program, std::uint64_t period_ns) {
    std::vector<Link> links;
    for (int cpu = 0; std::cmp_less(cpu, possible_cpus()); cpu++) {
        const int timer = open_timer(period_ns, -1, cpu);
        if (timer < 0 && errno == ENODEV) continue;
        // The link takes the descriptor over.
        if (timer < 0 || !links.emplace_back(bpf_program__attach_perf_event(program, timer)))
            throw Error::system("cannot start the profile's timer", errno, "use --no-profile");
    }
    return links;
}

}  // namespace systoll
