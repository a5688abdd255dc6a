// Runs a workload in processes of its own.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <thread>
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
    // Readable while a job has ended and has not been collected.
    [[nodiscard]] int exits_fd() const { return exits_.get(); }
    void collect(int timeout_ms = 0);
    // Whether all the jobs have been collected, or one that failed.
    [[nodiscard]] bool is_over() const { return failure_ || first_running_ == members_.size(); }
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
        Fd pidfd = {};
    };

    void hire_all();
    void hire(std::uint32_t index, std::span<const Fd> files);
    void watch_exits();
    [[noreturn]] void work(Job job, Board& board, const JobPlan& plan, pid_t parent);
    void begin_stage(std::uint64_t now_ns);
    static void start(Member& member, std::uint64_t now_ns);
    static void stop(Member& member);
    static std::uint64_t tend(Member& member, std::uint64_t now_ns);
    void reap(Member& member);
    void note_end(Member& member, int status);
    void kill_all();

    Workload& workload_;
    Workload::Plan plan_;
    std::vector<JobPlan> jobs_;
    Mapping boards_;
    std::vector<Member> members_;  // in the order of their stages and groups
    std::uint64_t start_ns_ = 0;
    std::size_t first_running_ = 0;
    std::size_t first_waiting_ = 0;                 // for its stage
    std::multimap<std::uint64_t, Member*> agenda_;  // by when each is next due
    std::set<std::uint32_t> ended_groups_;
    Fd exits_;
    std::optional<std::string> failure_;
    std::uint64_t set_up_cpu_ns_ = 0;
    std::uint64_t ended_cpu_ns_ = 0;
    std::jthread parent_;  // of the jobs, which are killed when it ends
};

}  // namespace systoll
