// What every built-in workload provides.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/workload.h"
#include "gen/job.h"

namespace systoll {

// Told how a long preparation is going. It throws to cut the preparation short.
using Progress = std::function<void(const std::string&)>;

// When one job runs, and for how long.
struct JobPlan {
    std::string name;
    Clock clock = Clock::kVdso;
    std::uint64_t ops = UINT64_MAX;
    std::uint32_t stage = 0;  // it starts when those of earlier stages have ended
    std::uint32_t group = 0;
    std::uint64_t delay_ns = 0;  // from the start of the run, whatever its stage
    std::uint64_t ramp_ns = 0;
    std::uint64_t runtime_ns = kNever;
    bool ends_group = false;
    bool is_listed = true;  // in the text report

    [[nodiscard]] bool starts_late() const { return stage > 0 || delay_ns > 0; }
};

// Made anew for each run.
class Workload {
public:
    struct Plan {
        std::string name;
        std::string description;
        std::vector<std::string> kinds;  // of timed operation
        std::uint32_t processes_per_job = 1;
        // If it has jobs of its own, which then have results of their own.
        std::vector<JobPlan> jobs = {};
    };

    Workload() = default;
    Workload(const Workload&) = delete;
    Workload& operator=(const Workload&) = delete;
    virtual ~Workload() = default;

    [[nodiscard]] virtual Plan plan() const = 0;
    // All the descriptors that a job's processes inherit, but for the standard three. It is called
    // in a thread that has none of systoll's others.
    [[nodiscard]] virtual std::vector<Fd> open_files(std::uint32_t /*job*/) const { return {}; }
    // These two run in the job's own process. Only the second is traced and timed.
    virtual void set_up(Job& /*job*/) {}
    virtual void run(Job& job) = 0;
    // Adds what only this workload knows, once the jobs have ended.
    virtual void conclude(WorkloadResult& /*result*/) const {}
};

std::unique_ptr<Workload> make_null_workload();

struct MetaOptions {
    std::string directory;
    std::uint64_t file_bytes = 3901;
    std::uint64_t files = 100;  // that each job holds at once
};
std::unique_ptr<Workload> make_meta_workload(const MetaOptions& options, std::uint32_t jobs);

struct MmapOptions {
    std::string step = "all";
    std::uint64_t pages = 16;
};
std::unique_ptr<Workload> make_mmap_workload(const MmapOptions& options);

std::unique_ptr<Workload> make_switch_workload(bool pin);

}  // namespace systoll
