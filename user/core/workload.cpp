#include "core/workload.h"

#include <algorithm>

#include "core/columns.h"

namespace systoll {
namespace {

Figure plus(Figure left, Figure right) {
    return left && right ? Figure(*left + *right) : std::nullopt;
}

}  // namespace

double Latency::mean_ns() const {
    return static_cast<double>(tally.sums[SUM_SPENT_NS]) /
           static_cast<double>(tally.sums[SUM_COUNT]);
}

std::string Residency::start() const {
    if (!start_pages) return "unknown";
    if (*start_pages * 100 <= pages) return "cold";
    return *start_pages * 100 >= pages * 99 ? "warm" : "partly cached";
}

Figure Residency::growth_pages() const {
    if (!start_pages || !end_pages) return std::nullopt;
    return static_cast<double>(*end_pages) - static_cast<double>(*start_pages);
}

double SeriesPoint::ops_per_second() const {
    return static_cast<double>(ops) * 1e9 /
           static_cast<double>(std::max<std::uint64_t>(duration_ns, 1));
}

Figure SeriesPoint::kswapd_core_pct() const {
    if (!kswapd_cpu_ns || duration_ns == 0) return std::nullopt;
    return 100 * *kswapd_cpu_ns / static_cast<double>(duration_ns);
}

std::vector<CallCheck> WorkloadRun::call_checks() const {
    std::vector<CallCheck> checks;
    for (const auto& [call, own] : result.calls) {
        CallCheck& check = checks.emplace_back(CallCheck{call, own, std::nullopt});
        if (!trace || trace->filtered) continue;
        const auto row = std::ranges::find(trace->syscalls, call, &SyscallRow::call);
        // A call that the kernel restarted was made once.
        check.traced =
            row == trace->syscalls.end()
                ? 0
                : row->costs.calls() - std::min(row->costs.calls(), row->costs.restarts());
    }
    return checks;
}

std::optional<bool> WorkloadRun::counts_agree() const {
    if (!trace || trace->filtered || trace->is_estimated()) return std::nullopt;
    return std::ranges::all_of(call_checks(),
                               [](const CallCheck& check) { return check.traced == check.own; });
}

PerOperation WorkloadRun::per_operation() const {
    if (result.ops == 0) return {};
    const auto ops = static_cast<double>(result.ops + result.ramp_ops);
    const auto each = [&](std::string_view key) {
        Figure total = trace ? column(key).read(trace->total) : std::nullopt;
        if (total > 0 && column(key).unit == Unit::kCachedBytes)
            *total /= real(trace->total.page_bytes);
        return total ? Figure(*total / ops) : std::nullopt;
    };
    std::uint64_t calls = 0;
    for (const auto& [call, count] : result.calls) calls += count;
    // The jobs' wait for the signal to start is no part of an operation.
    Figure wait_ns = each("wait_ns");
    for (std::size_t i = 0; wait_ns && i < trace->syscalls.size(); i++) {
        const SyscallRow& row = trace->syscalls[i];
        if ((!result.calls.contains(row.call) && !row.costs.kernel_ns()) ||
            call_name(row.call) == "rt_sigtimedwait")
            *wait_ns =
                std::max(0.0, *wait_ns - column("wait_ns").read(row.costs).value_or(0) / ops);
    }
    return {static_cast<double>(calls) / ops,
            each("crossing_ns"),
            each("kernel_ns"),
            wait_ns,
            each("added_pages"),
            each("evicted_pages"),
            each("dropped_pages")};
}

std::vector<double> SweepVariant::throughputs() const {
    std::vector<double> rates;
    rates.reserve(runs.size());
    for (const WorkloadRun& run : runs) rates.push_back(run.result.ops_per_second);
    std::ranges::sort(rates);
    return rates;
}

const WorkloadRun& SweepVariant::middle_run() const {
    const double middle = throughputs().at((runs.size() - 1) / 2);
    return *std::ranges::find(runs, middle,
                              [](const WorkloadRun& run) { return run.result.ops_per_second; });
}

std::vector<SeriesPoint> condense(const std::vector<SeriesPoint>& series, std::size_t most) {
    const std::size_t group = (series.size() + most - 1) / most;
    std::vector<SeriesPoint> points;
    for (std::size_t i = 0; i < series.size(); i++) {
        const SeriesPoint& next = series[i];
        if (i % group == 0) {
            points.push_back(next);
            continue;
        }
        SeriesPoint& last = points.back();
        last = {next.end_ns,
                last.duration_ns + next.duration_ns,
                last.ops + next.ops,
                plus(last.kswapd_cpu_ns, next.kswapd_cpu_ns),
                plus(last.evicted_pages, next.evicted_pages),
                next.cached_pages};
    }
    return points;
}

}  // namespace systoll
