// Reads the profile's events on a thread of its own: it has to answer quickly with unwind rules,
// and reading a large program's symbols takes long.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "account/verdicts.h"
#include "core/task_id.h"
#include "subjects/profile/goroutine_reader.h"
#include "subjects/profile/symboliser.h"
#include "subjects/profile/unwind_tables.h"
#include "trace/stack_feed.h"

namespace systoll {

class Collector {
public:
    // Its objects have only the probes' ids, as their hashes.
    struct Process {
        std::string comm;
        std::uint64_t cgroup_id = 0;
        Profile profile = {};
        SampledSleeps sleeps = {};
    };
    struct Harvest {
        std::map<TaskId, Process> processes;
        std::map<std::string, std::string> unknown_runtimes;
        std::string failure;  // that has ended the thread
        GoroutinesByProcess goroutines = {};
    };
    struct Pace {
        // Shares of a CPU: of each for either kind of walk, or 0 for no limit; and of one for this
        // thread.
        double walk_share;
        double own_share;
        bool is_from_tick;
    };

    Collector(ProfileSkeleton& programs, control& ctl, StackFeed& feed, Pace pace);
    Collector(const Collector&) = delete;
    Collector& operator=(const Collector&) = delete;
    ~Collector();

    // Reads the files of these processes, and finds their runtimes, so that their first samples are
    // whole.
    void prime(std::span<const pid_t> pids);
    void start();

    // What has been sampled since the last time, with the sleeps that are going on. Whatever is not
    // ready in that time goes to the next. `suspects` may be stuck, and are in order.
    Harvest close(std::uint64_t patience_ns, std::vector<TaskId> suspects);

private:
    struct Sleeper {
        std::uint32_t sleep;
        SleepEvidence evidence;
        StackRef stack;
        TaskId id;
        Process process;
    };

    void run();
    bool age_marks();
    std::uint64_t pay_for_census();
    void read_events();
    void take_event(const sample_event& event);
    void add(TaskId id, const Process& process, StackTime time, const sample_event& event,
             const SleepEvidence* sleep = nullptr);
    void take_census(bool is_closing);
    void keep_up();
    void pool_light_processes();

    ProfileSkeleton& programs_;
    control& ctl_;
    StackFeed& feed_;
    Pace pace_;
    CodeFiles files_;
    UnwindTables tables_;
    Symboliser symboliser_;
    GoroutineReader goroutines_;
    Link census_;
    std::unique_ptr<ring_buffer, decltype(&ring_buffer__free)> ring_{nullptr, ring_buffer__free};
    std::unordered_map<std::uint32_t, Sleeper> sleepers_;  // by thread slot
    bool has_news_ = false;                                // for the stacks that lacked something
    std::uint64_t next_census_ns_ = 0;
    std::uint64_t next_retry_ns_ = 0;
    std::uint64_t last_census_cost_ns_ = 0;
    std::span<sleep_marks> marks_;
    bool has_marks_ = false;
    std::uint64_t next_ageing_ns_ = 0;
    std::uint64_t censuses_paid_ns_ = 0;
    std::uint64_t kept_up_at_ns_ = 0;
    std::uint64_t kept_up_cpu_ns_ = 0;
    double credit_ns_;
    double slowdown_ = 1;
    Pipe wake_;

    std::mutex mutex_;  // guards what follows
    std::condition_variable closed_;
    std::uint64_t closes_asked_ = 0;
    std::uint64_t closes_done_ = 0;
    std::vector<TaskId> suspects_;
    Harvest pending_;

    std::thread thread_;
};

}  // namespace systoll
