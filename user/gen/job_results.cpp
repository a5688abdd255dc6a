#include "gen/job_results.h"

#include <algorithm>

namespace systoll {
namespace {

void add_times(Tally& tally, const Board::Times& times) {
    Tally more;
    for (std::uint32_t bucket = 0; bucket < TIME_BUCKETS; bucket++) {
        if (times.buckets[bucket] > 0)
            more.cells.push_back({CELL_TIME + bucket, times.buckets[bucket]});
        more.sums[SUM_COUNT] += times.buckets[bucket];
    }
    more.sums[SUM_SPENT_NS] = times.total_ns;
    more.max_ns = times.max_ns;
    tally.merge(more);
}

// From the first start to the last end, of those that did anything.
std::uint64_t duration_of(std::span<const Board> boards) {
    std::uint64_t first_ns = kNever;
    std::uint64_t last_ns = 0;
    for (const Board& board : boards) {
        if (board.ops == board.ramp_ops) continue;
        first_ns = std::min(first_ns, board.start_ns);
        last_ns = std::max(last_ns, board.end_ns);
    }
    return last_ns - std::min(last_ns, first_ns);
}

PartResult part_of(const JobPlan& first, std::span<const Board> boards) {
    PartResult part{first.name, first.group, static_cast<std::uint32_t>(boards.size()),
                    first.is_listed, duration_of(boards)};
    for (std::size_t kind = 0; kind < part.kinds.size(); kind++) {
        PartResult::Kind& each = part.kinds.at(kind);
        Tally times;
        for (const Board& board : boards) {
            each.count += board.ios.at(kind);
            each.bytes += board.io_bytes.at(kind);
            add_times(times, board.times.at(kind));
        }
        each.p50_ns = times.percentile_ns(0.5);
        each.p99_ns = times.percentile_ns(0.99);
    }
    return part;
}

}  // namespace

void add_totals(WorkloadResult& result, const std::vector<std::string>& kinds,
                std::span<const Board> boards) {
    for (const std::string& kind : kinds) result.latencies.push_back({kind, {}});
    std::uint64_t busy_ns = 0;
    for (const Board& board : boards) {
        result.ops += board.ops - board.ramp_ops;
        result.ramp_ops += board.ramp_ops;
        if (board.ops > board.ramp_ops) busy_ns += board.end_ns - board.start_ns;
        for (Call number = 0; number < board.calls.size(); number++) {
            if (board.calls[number] > 0) result.calls[own_call(number)] += board.calls[number];
        }
        for (std::size_t kind = 0; kind < kinds.size(); kind++)
            add_times(result.latencies[kind].tally, board.times.at(kind));
    }
    std::erase_if(result.latencies,
                  [](const Latency& latency) { return latency.tally.cells.empty(); });
    if (const std::uint64_t duration_ns = duration_of(boards); duration_ns > 0) {
        result.ops_per_second = real(result.ops) * 1e9 / real(duration_ns);
        result.ns_per_op = real(busy_ns) / real(result.ops);
    }
}

void add_parts(WorkloadResult& result, const std::vector<JobPlan>& jobs,
               std::span<const Board> boards) {
    for (std::size_t first = 0, job = 0; job < jobs.size(); job++) {
        result.job_results.push_back(part_of(jobs[job], boards.subspan(job, 1)));
        if (job + 1 < jobs.size() && jobs[job + 1].group == jobs[job].group) continue;
        result.groups.push_back(part_of(jobs[first], boards.subspan(first, job + 1 - first)));
        first = job + 1;
    }
}

}  // namespace systoll
