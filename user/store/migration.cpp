#include "store/migration.h"

#include <utility>

#include "store/decoder.h"

namespace systoll {

void migrate(Sample& sample, std::uint64_t version) {
    Coverage& coverage = sample.coverage;
    if (version >= 3 || !coverage.is_estimated()) return;
    const std::uint64_t between_windows_ns = coverage.groups[GROUP_SYSCALLS].detached_ns;
    coverage.is_put_off = coverage.windows == 0 && 2 * between_windows_ns > sample.duration_ns;
    // Switches were seen only in the windows, so its sleeps are samples.
    coverage.groups[GROUP_SWITCHES].detached_ns = between_windows_ns;
}

void Migration::add_part(JsonValue line) {
    Decoder(line).field("slow_calls", slow_calls_);
}

void Migration::close_sample(JsonValue line, Sample& sample) {
    std::uint64_t unlisted = 0;
    Decoder(line).field("unlisted_slow_calls", unlisted);
    count_slow_calls(unlisted + sample.losses[LOSS_SLOW_CALL], sample);
    for (auto& [id, process] : sample.processes) {
        widen_error_bars({id, std::nullopt}, process);
        for (auto& [tid, thread] : process.threads) widen_error_bars({id, tid}, thread);
    }
}

// It listed slow calls, and had no rows that count them. Those left off the list join the last one
// on it, and one whose process is not in the Sample joins another.
void Migration::count_slow_calls(std::uint64_t unlisted, Sample& sample) {
    const std::vector<SlowCall> listed = std::exchange(slow_calls_, {});
    if (sample.processes.empty()) return;
    for (const SlowCall& slow : listed) {
        auto process = sample.processes.lower_bound({slow.pid, 0});
        if (process == sample.processes.end()) --process;
        process->second.rows[make_row_key(ROW_SLOW_CALL, 0, slow.call)].sums[SUM_COUNT] +=
            &slow == &listed.back() ? 1 + unlisted : 1;
    }
}

// Its error bars left out the CPU time that no window caught, which may hold as many calls as the
// rest did. That bias follows from the task's totals, so each Sample gets the change in it.
void Migration::widen_error_bars(const Key& key, Activity& activity) {
    if (activity.unwatched_cpu_ns > 0) return;
    Task& task = tasks_[key];
    task.cpu_ns += real(activity.usage[USAGE_CPU_NS]);
    task.unseen_cpu_ns += real(activity.unseen_cpu_ns);
    for (const auto& [row_key, tally] : activity.rows) {
        if (kind_of(row_key) == ROW_SYSCALL)
            task.rows[row_key].calls += real(tally.sums[SUM_COUNT]);
    }
    if (task.unseen_cpu_ns > 0) {
        const double unseen_for_each_seen =
            task.unseen_cpu_ns / std::max(task.cpu_ns - task.unseen_cpu_ns, task.unseen_cpu_ns / 9);
        for (auto& [row_key, row] : task.rows) {
            const double bias = row.calls * unseen_for_each_seen;
            if (bias != row.bias)
                activity.rows[row_key].error.bias += bias - std::exchange(row.bias, bias);
        }
    }
    if (activity.exited && key.first.id != 0) tasks_.erase(key);
}

}  // namespace systoll
