// A running trace. A thread of its own follows drift, recycles slots and keeps to the budget, so
// that none of those waits on whoever reads the output.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <thread>

#include "base/fd.h"
#include "core/sample.h"
#include "host/setups.h"
#include "trace/calibrator.h"
#include "trace/cgroup_follower.h"
#include "trace/harvester.h"
#include "trace/loaded_subjects.h"
#include "trace/probes.h"

namespace systoll {

class BudgetController;
class WindowProbes;

class Tracer {
public:
    // Told, from any thread, the percentage of a CPU that the probes take when there is no budget.
    using CostListener = std::function<void(double)>;

    // Returns once the probes are live.
    Tracer(const Targets& targets, bool by_thread, CostListener on_cost = {});
    Tracer(const Tracer&) = delete;
    Tracer& operator=(const Tracer&) = delete;
    ~Tracer();

    // What has happened since the last Sample.
    Sample take_sample();
    // Stops counting, and returns the last Sample.
    Sample finish();
    // After that, they go on telling which tasks are targets.
    [[nodiscard]] const Probes& probes() const { return probes_; }
    // A --max-threads for the next trace, should this one have run out of room.
    [[nodiscard]] std::uint32_t threads_wanted() const;

private:
    // Counters that only grow.
    struct Totals {
        std::uint64_t time_ns = 0;
        std::uint64_t self_cpu_ns = 0;
        cpu_counters counters{};
        std::optional<std::uint64_t> steal_ns = std::nullopt;
        std::array<std::uint64_t, kLossKinds> losses{};
    };

    void run_upkeep(std::promise<void>& started, bool by_thread);
    void keep_up();
    bool tidy(bool draining);
    void stop_upkeep();
    void report_cost();
    Sample& destination();
    [[nodiscard]] Totals read_totals() const;
    Sample close_sample(const Totals& totals);

    double budget_pct_;
    CostListener on_cost_;
    Probes probes_;
    LoadedSubjects subjects_;
    std::unique_ptr<WindowProbes> windows_;
    std::uint64_t map_bytes_;
    std::optional<std::string> platform_;
    Pipe stop_;
    std::thread upkeep_thread_;
    std::optional<Calibrator> calibrator_;         // the upkeep thread's alone
    std::atomic<std::uint32_t> most_threads_ = 0;  // on the host, while room was short

    std::mutex mutex_;  // guards what follows
    Harvester harvester_;
    CgroupFollower cgroups_;
    SetupReader setups_;
    Sample pending_;
    std::unique_ptr<BudgetController> controller_;
    Totals reported_;
    Calibration calibration_;  // with its spread since the last Sample
    std::uint64_t next_harvest_ns_ = 0;
    std::uint64_t next_trim_ns_ = 0;
    std::uint64_t costed_at_ns_ = 0;
    std::vector<cpu_counters> costed_;
    std::exception_ptr failure_;
};

}  // namespace systoll
