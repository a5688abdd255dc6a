// What a built-in workload measured for itself, and how that compares with its trace.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/interval.h"

namespace systoll {

// The times of one kind of operation. The total is in SUM_SPENT_NS.
struct Latency {
    std::string kind;
    Tally tally;

    [[nodiscard]] double mean_ns() const;
};

// How much of an I/O workload's data was in the page cache, by mincore.
struct Residency {
    std::string asked;  // cold, warm or as-is
    std::uint64_t pages = 0;
    std::optional<std::uint64_t> start_pages;
    std::optional<std::uint64_t> end_pages;

    // What it really was: cold, warm, partly cached or unknown.
    [[nodiscard]] std::string start() const;
    [[nodiscard]] Figure growth_pages() const;
};

// One interval of a run. The kernel's side is absent without a trace.
struct SeriesPoint {
    std::uint64_t end_ns = 0;
    std::uint64_t duration_ns = 0;
    std::uint64_t ops = 0;
    Figure kswapd_cpu_ns;
    Figure evicted_pages;  // on the host
    Figure cached_pages;   // on the host, at the end

    [[nodiscard]] double ops_per_second() const;
    [[nodiscard]] Figure kswapd_core_pct() const;
};

// One job of gen io, or one group of them.
struct PartResult {
    struct Kind {
        std::uint64_t count = 0;
        std::uint64_t bytes = 0;
        Figure p50_ns;
        Figure p99_ns;
    };
    static constexpr std::array kKindNames{"read", "write", "sync"};

    std::string name;  // a group has that of its first job
    std::uint32_t group = 0;
    std::uint32_t jobs = 0;
    bool is_listed = false;  // in the text report, if it is a job
    std::uint64_t duration_ns = 0;
    std::array<Kind, kKindNames.size()> kinds{};
};

struct WorkloadResult {
    std::string name;
    std::string description;
    std::uint32_t jobs = 0;
    std::uint64_t ops = 0;
    std::optional<std::uint64_t> bytes_per_op;
    double ops_per_second = 0;
    double ns_per_op = 0;                 // of one job's time
    std::map<Call, std::uint64_t> calls;  // the syscalls that it knows it made
    std::vector<Latency> latencies;
    std::optional<Residency> residency;
    std::uint64_t page_bytes = 0;
    std::vector<SeriesPoint> series;
    PerfCounts counters;
    std::optional<std::string> failure;  // the figures then cover the work done until it
    std::uint64_t ramp_ops = 0;  // not among `ops`, though `calls` and the trace have theirs
    std::vector<PartResult> job_results;
    std::vector<PartResult> groups;
};

struct CallCheck {
    Call call = 0;
    std::uint64_t own = 0;
    std::optional<std::uint64_t> traced;
};

// Averages over the operations. Without a trace, only the syscalls are known.
struct PerOperation {
    Figure syscalls;
    Figure crossing_ns;
    Figure kernel_ns;
    Figure wait_ns;
    Figure added_pages;
    Figure evicted_pages;
    Figure dropped_pages;
};

struct WorkloadRun {
    WorkloadResult result;
    std::optional<Interval> trace;

    [[nodiscard]] std::vector<CallCheck> call_checks() const;
    [[nodiscard]] std::optional<bool> counts_agree() const;
    [[nodiscard]] PerOperation per_operation() const;
};

struct SweepVariant {
    std::string value;
    std::vector<WorkloadRun> runs;
    std::optional<std::string> unavailable;  // why it could not run

    // The run with the median throughput, which stands for the variant. There must be one.
    [[nodiscard]] const WorkloadRun& middle_run() const;
    [[nodiscard]] std::vector<double> throughputs() const;
};

struct Sweep {
    std::string option;
    std::vector<SweepVariant> variants;
};

// Merges neighbours until there are at most `most` points.
std::vector<SeriesPoint> condense(const std::vector<SeriesPoint>& series, std::size_t most);

}  // namespace systoll
