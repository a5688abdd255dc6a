#include "host/perf_counters.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cmath>

#include "base/error.h"
#include "base/text.h"

namespace systoll {
namespace {

struct Event {
    std::uint32_t type;
    std::uint64_t config;
};

constexpr std::array<Event, 3> kEvents{{
    {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
}};

Fd open_counter(Event event, pid_t pid, bool from_exec) {
    perf_event_attr attributes{};
    attributes.size = sizeof(attributes);
    attributes.type = event.type;
    attributes.config = event.config;
    attributes.inherit = 1;
    attributes.disabled = attributes.enable_on_exec = from_exec ? 1 : 0;
    // The task clock counts kernel time regardless, and asking for less needs no privilege.
    attributes.exclude_kernel = event.type == PERF_TYPE_SOFTWARE ? 1 : 0;
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    return Fd(static_cast<int>(
        syscall(SYS_perf_event_open, &attributes, pid, -1, -1, PERF_FLAG_FD_CLOEXEC)));
}

std::string reason_for(int code) {
    if (code == ENOENT || code == EOPNOTSUPP || code == ENODEV)
        return "this machine has no hardware counters";
    // Debian and Ubuntu add levels above 2, at which CAP_PERFMON is not enough.
    const auto level = to_number(read_line("/proc/sys/kernel/perf_event_paranoid"));
    if (code == EACCES && level > 2U)
        return "counting more needs CAP_SYS_ADMIN, or sysctl kernel.perf_event_paranoid=2";
    if (code == EACCES || code == EPERM) return "counting more needs CAP_PERFMON";
    return "cannot count more: " + errno_text(code);
}

}  // namespace

PerfCounters::PerfCounters(const std::vector<pid_t>& pids, bool from_exec, bool with_task_clock) {
    for (std::size_t i = with_task_clock ? 0 : 1; i < kEvents.size(); i++) {
        for (const pid_t pid : pids) {
            if (counters_[i].fds.emplace_back(open_counter(kEvents[i], pid, from_exec))) continue;
            if (unavailable_.empty()) unavailable_ = reason_for(errno);
            counters_[i].fds.clear();
            break;
        }
    }
}

PerfCounts PerfCounters::take() {
    return {take(counters_[0]), take(counters_[1]), take(counters_[2]), unavailable_};
}

// A counter that had to share the hardware is scaled up to its whole time, as perf does.
std::optional<double> PerfCounters::take(Counter& counter) {
    if (counter.fds.empty()) return std::nullopt;
    double total = 0;
    for (const Fd& fd : counter.fds) {
        struct {
            std::uint64_t value, enabled_ns, running_ns;
        } reading{};
        if (read(fd.get(), &reading, sizeof(reading)) != sizeof(reading)) return std::nullopt;
        if (reading.enabled_ns == 0) continue;
        if (reading.running_ns == 0) return std::nullopt;
        total += static_cast<double>(reading.value) * static_cast<double>(reading.enabled_ns) /
                 static_cast<double>(reading.running_ns);
    }
    return std::max(0.0, std::round(total - std::exchange(counter.seen, total)));
}

}  // namespace systoll
