#include "budget/window.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "core/uses.h"

namespace systoll {
namespace {

void recalibrate_row(Tally& tally, const Calibration& booked, const Calibration& measured) {
    const std::uint64_t calls = tally.sums[SUM_COUNT];
    const double more_inner_ns = real(calls - std::min(calls, tally.sums[SUM_UNTIMED])) *
                                 (measured.inner_ns - booked.inner_ns);
    tally.sums[SUM_CROSSING_NS] = scaled(calls, measured.crossing_ns);
    tally.sums[SUM_PROBE_NS] = scaled(calls, measured.probe_ns);
    tally.sums[SUM_INNER_NS] =
        static_cast<std::uint64_t>(std::max(0.0, real(tally.sums[SUM_INNER_NS]) + more_inner_ns));
}

}  // namespace

void Window::recalibrate(const Calibration& booked, const Calibration& measured) {
    seen.calibration = measured;
    for (auto& [id, process] : seen.processes) {
        for (auto& [tid, thread] : process.threads) {
            for (auto& [key, tally] : thread.rows) {
                if (kind_of(key) == ROW_SYSCALL) recalibrate_row(tally, booked, measured);
            }
        }
    }
}

Window Window::from_exact(const Sample& stretch, std::uint64_t duration_ns) {
    Window window;
    window.seen.duration_ns = std::max<std::uint64_t>(1, duration_ns);
    for (const auto& [id, process] : stretch.processes) {
        const auto is_exact = [](const auto& row) { return !row.second.estimated; };
        if (process.usage[USAGE_CPU_NS] == 0 || !std::ranges::all_of(process.rows, is_exact))
            continue;
        ProcessSample& kept = window.seen.processes[id];
        kept.comm = process.comm;
        kept.cgroup = process.cgroup;
        kept.script = process.script;
        for_each_use(process, std::bind_front(add_use, std::ref(kept)));
        kept.threads = process.threads;
        if (kept.threads.empty()) kept.threads[{}] = static_cast<const Activity&>(process);
    }
    return window;
}

void thin_earlier(std::vector<Window>& windows) {
    if (windows.size() > kWindowsKept) windows.erase(windows.begin(), windows.end() - kWindowsKept);
    struct Kept {
        std::size_t processes = 0;
        std::size_t windows = 0;
    };
    std::map<TaskId, Kept> kept;
    const auto is_surplus = [&](const auto& row) {
        if (!row.second.exited) return false;
        const Kept& newer = kept[TaskId::exited(row.second.comm, row.second.cgroup)];
        return newer.processes >= kDeadKeptOfAProgram && newer.windows >= kFewestWindowsOfDead;
    };
    for (Window& window : windows | std::views::reverse) {
        std::erase_if(window.seen.processes, is_surplus);
        std::map<TaskId, std::size_t> dead;
        for (const auto& [id, process] : window.seen.processes) {
            if (process.exited) dead[TaskId::exited(process.comm, process.cgroup)]++;
        }
        for (const auto& [program, count] : dead) {
            kept[program].processes += count;
            kept[program].windows++;
        }
    }
}

Drag drag_on(const Activity& thread, const Sample& stretch) {
    const double traced_ns = real(thread.usage[USAGE_CPU_NS]);
    if (traced_ns == 0) return {};
    double probe_ns = real(thread.usage[USAGE_EVENT_PROBE_NS]);
    double crossing_ns = 0;
    for (const auto& [key, tally] : thread.rows) {
        if (kind_of(key) != ROW_SYSCALL) continue;
        probe_ns += real(tally.sums[SUM_PROBE_NS]);
        crossing_ns += real(tally.sums[SUM_CROSSING_NS]);
    }
    // The CPU may have been slower while the probes were timed. Then they took only their share.
    if (probe_ns + crossing_ns > traced_ns) probe_ns *= traced_ns / (probe_ns + crossing_ns);
    probe_ns = std::min(probe_ns, 0.9 * traced_ns);
    // A thread that never slept lost that share of its CPU time. Any other lost at most that time.
    const double base_ns = thread.usage[USAGE_VOLUNTARY_SWITCHES] == 0
                               ? traced_ns
                               : std::max(traced_ns, real(stretch.duration_ns));
    return {traced_ns - probe_ns, probe_ns, base_ns / (base_ns - probe_ns)};
}

}  // namespace systoll
