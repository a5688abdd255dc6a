// Runs a workload in processes of its own.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"
#include "gen/workload.h"

namespace systoll {

class JobPool {
public:
    // The jobs set themselves up and then stop between two syscalls, so that a tracer sees only the
    // workload's own. Throws if one cannot.
    JobPool(Workload& workload, std::vector<JobPlan> jobs);
    JobPool(const JobPool&) = delete;
    JobPool& operator=(const JobPool&) = delete;
    ~JobPool();

    [[nodiscard]] std::vector<pid_t> pids() const;
    // Starts and stops the jobs whose time has come. Returns when to call it again.
    std::uint64_t tend();
    [[nodiscard]] std::uint64_t ops_so_far() const;
    // Collects the jobs that have ended, without waiting, and says whether any has failed.
    bool has_failed();
    // Asks the jobs to stop, and waits for them.
    WorkloadResult finish();
    // Used by the jobs since they started. Follows finish().
    [[nodiscard]] std::uint64_t cpu_ns() const { return ended_cpu_ns_ - set_up_cpu_ns_; }

private:
    struct Member {
        pid_t pid;
        Board& board;
        const JobPlan& plan;
        bool running = true;  // until it has been collected
        std::optional<std::uint64_t> started_ns = {};
        bool has_ramped = false;
    };

    void hire(std::uint32_t index);
    [[noreturn]] void work(Job job, Board& board, const JobPlan& plan, pid_t parent);
    std::uint64_t tend(Member& member, std::uint64_t now_ns) const;
    void note_end(Member& member, int status);
    void kill_all();

    Workload& workload_;
    Workload::Plan plan_;
    std::vector<JobPlan> jobs_;
    std::optional<std::uint32_t> stage_;
    std::uint64_t stage_start_ns_ = 0;
    Mapping boards_;
    std::vector<Member> members_;
    std::optional<std::string> failure_;
    std::uint64_t set_up_cpu_ns_ = 0;
    std::uint64_t ended_cpu_ns_ = 0;
};

}  // namespace systoll
