// The figures of one run that can be held against another's. For all of them, less is faster.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "compare/span_costs.h"
#include "core/columns.h"
#include "core/recording.h"
#include "core/workload.h"

namespace systoll {

// In the order that they are shown.
enum class Metric : std::uint8_t {
    kWallTime,
    kTaskClock,
    kCycles,
    kInstructions,
    kLatency,
    kCalls,
    kCallCost,
    kPages,
    kKswapdCpu,
    kStallTime,
    kHypercalls,
    kObjectCalls,
    kObjectTime,
};

// What amounts are divided by, so that runs of different lengths can be compared.
enum class Basis : std::uint8_t { kRun, kOperation, kSecond };

struct MetricKey {
    Metric metric = Metric::kWallTime;
    std::string name;  // of the syscall, operation, counter, cause or object; empty for all

    auto operator<=>(const MetricKey&) const = default;
};

struct RunSummary {
    Host host;
    Basis basis = Basis::kRun;
    std::string workload;  // its description, or the program's name
    bool traced = false;
    bool estimated = false;
    std::uint64_t lost = 0;
    double crossing_ns = 0;
    double resolution = 1;  // one event or nanosecond, after dividing by the basis
    std::map<MetricKey, double> values;
    std::map<std::string, double> cost_shares;    // of each syscall in the CPU time of all
    std::map<std::string, double> object_shares;  // of each object in the time of all calls
    bool has_every_object = false;
    std::map<MetricKey, Tally> distributions;  // for kLatency and kCallCost
    std::uint64_t started_unix_s = 0;
    std::vector<SpanCosts> parts;  // of a span of time; any other traced run is one

    // Two real runs never agree in every time to the nanosecond.
    [[nodiscard]] bool is_copy_of(const RunSummary& other) const {
        return started_unix_s == other.started_unix_s && host.boot_id == other.host.boot_id &&
               resolution == other.resolution && values == other.values;
    }
};

struct Side {
    std::string name;
    std::vector<RunSummary> runs;
    bool is_one_span = false;  // whose parts stand in for runs
};

// A run without a trace has a Sample with only its duration and counters.
RunSummary summarise(const RecordingHeader& header, const Sample& total,
                     const std::optional<WorkloadResult>& workload);

std::string_view basis_name(Basis basis);
std::string_view metric_id(Metric metric);
Unit unit_of(Metric metric);
std::string metric_label(const MetricKey& key, Basis basis);
// Whether it is an amount, and so divided by the basis.
bool is_amount(Metric metric);

}  // namespace systoll
