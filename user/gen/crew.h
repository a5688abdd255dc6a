// Runs a workload in one process per job.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"
#include "gen/workload.h"
#include "model/workload.h"

namespace systoll {

class Crew {
public:
    // The jobs start out stopped, between two syscalls, so a tracer sees only the workload's own.
    Crew(Workload& workload, std::uint32_t jobs, std::uint64_t ops_per_job);
    Crew(const Crew&) = delete;
    Crew& operator=(const Crew&) = delete;
    ~Crew();

    [[nodiscard]] const std::vector<pid_t>& pids() const { return pids_; }
    void start() const;
    // Asks the jobs to stop, and waits for them.
    WorkloadResult finish();
    // What went wrong in a job, if anything did. Follows finish().
    [[nodiscard]] const std::optional<std::string>& failure() const { return failure_; }

private:
    struct Board;

    [[noreturn]] void work(std::uint32_t index, std::uint64_t limit, pid_t parent);
    void kill_all();

    Workload& workload_;
    Mapping boards_;
    std::vector<pid_t> pids_;
    std::optional<std::string> failure_;
};

}  // namespace systoll
