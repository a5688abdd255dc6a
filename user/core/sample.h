// A Sample holds the raw counts of one span of time. Consecutive Samples add up exactly.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/containers.h"
#include "core/maybe.h"
#include "core/object.h"
#include "core/profile.h"
#include "core/tally.h"
#include "core/task_id.h"

namespace systoll {

// A call that had not returned when the span ended.
struct InFlight {
    Call call = 0;
    std::optional<std::uint64_t> elapsed_ns;  // unknown if it began before tracing did
    std::uint64_t waited_ns = 0;              // since it began, or since tracing did
    // Its wait within the span. That is in no row until a later span is added.
    std::uint64_t blocked_ns = 0;
    std::uint64_t runnable_ns = 0;

    // What it seems to be waiting for, if waits are traced.
    std::uint32_t rule = NO_RULE;
    ObjectRef object = {};
    std::uint64_t earlier_ns = 0;  // how long it had slept when tracing began; a lower bound
    std::uint64_t judged_ns = 0;   // of blocked_ns, the sleeps that have ended and so are in uses
    Call resumed = CALL_NONE;      // by restart_syscall
    std::string code = {};         // of its stack, unless it is idle
    std::uint32_t tid = 0;         // not stored

    [[nodiscard]] Call wait_call() const { return resumed != CALL_NONE ? resumed : call; }
    [[nodiscard]] std::uint64_t age_ns() const { return earlier_ns + waited_ns; }
    bool operator==(const InFlight& other) const;
    [[nodiscard]] std::uint64_t unjudged_ns() const {
        return rule != NO_RULE ? blocked_ns - std::min(blocked_ns, judged_ns) : 0;
    }
    [[nodiscard]] bool has_waited() const { return blocked_ns + runnable_ns > 0; }
};

using Usage = std::array<std::uint64_t, USAGE_FIELDS>;

struct Activity {
    std::string comm;
    Usage usage{};
    Tallies rows;
    std::vector<InFlight> in_flight;
    bool exited = false;
    std::uint64_t exits = 0;  // how many of the tasks that it stands for ended in this span
    // Its CPU time within windows, and between them. Of the latter, what nothing seen accounts for.
    std::uint64_t watched_cpu_ns = 0;
    std::uint64_t unwatched_cpu_ns = 0;
    std::uint64_t unseen_cpu_ns = 0;
    ErrorBar calls_error;  // of all its calls, which is less than the sum of its rows'

    void keep_wait_of(const InFlight& flight);
    // Forgets the calls in flight, and keeps their waits.
    void end_flights();
};

// What a deploy can change, besides its code.
struct Setup {
    bool is_known = false;
    std::uint64_t binary_bytes = 0;  // 0 if its file cannot be reached
    std::uint64_t binary_unix_s = 0;
    std::string limits = {};  // of its cgroups, as "cpu.max 50000 100000"

    bool operator==(const Setup&) const = default;
};

struct ProcessSample : Activity {
    std::string script;  // that an interpreter runs; no other argument is ever kept
    std::string cgroup;  // its path; empty if unknown
    RuntimeNames names;  // of that cgroup
    Setup setup;
    bool seccomp = false;
    bool spilled = false;                // some of its calls are under the overflow process
    bool left = false;                   // it has stopped being a target
    std::map<TaskId, Activity> threads;  // a breakdown of the above, kept on request
    Uses uses;                           // see core/uses.h
    Profile profile;
    // Its threads that were stopped, or asleep in a fault, when the span ended. Their time is in
    // uses.
    std::vector<InFlight> outside_calls;
    // For judging its waits, and not stored: the requests that it has read and not answered.
    std::vector<std::uint64_t> request_ages_ns;
    bool serves_one_client = false;
    bool pooled = false;  // its uses are mixed with those of its program's others

    // As `end_flights`, and gives each wait a use.
    void end_waits();
    // The row that it joins once it is dead.
    [[nodiscard]] TaskId exited_id() const {
        return TaskId::exited(script.empty() ? comm : comm + ' ' + script, cgroup);
    }
};

// What a call costs, as measured on this host.
struct Calibration {
    double crossing_ns = 0;
    double inner_ns = 0;  // a null call, from tracepoint to tracepoint
    double probe_ns = 0;
    double bystander_ns = 0;    // what a task that is not a target pays
    bool other_tracer = false;  // crossing_ns or probe_ns includes someone else's probes
    // The least and the most that crossing_ns was during the span; 0 if that is not known.
    double crossing_low_ns = 0;
    double crossing_high_ns = 0;
    // Of the crossing, the part in which a tick finds the thread in its call. Measured under a
    // budget.
    double tick_share = 0;

    void extend(const Calibration& later);
};

// perf's counters for a launched command or a workload, with all that it starts.
struct PerfCounts {
    std::optional<double> task_clock_ns;
    std::optional<double> cycles;
    std::optional<double> instructions;
    std::string unavailable;  // why some are absent
};

// How much of a span the probes saw.
struct Coverage {
    struct Group {
        std::uint64_t detached_ns = 0;
        // Of its events in all. Each syscall has an error bar of its own.
        double estimated_events = 0;
        ErrorBar error;
    };

    double budget_pct = 0;  // 0 if there is none
    std::uint64_t windows = 0;
    // Formats 1 and 2 put off a span that held no window, and counted it with the next. These say
    // that this span was put off, and how much earlier time its counts cover.
    bool is_put_off = false;
    std::uint64_t carried_ns = 0;
    std::uint64_t busiest_cpu_ns = 0;  // in probes and in attaching them; known under a budget
    std::array<Group, GROUP_STANDING> groups{};

    [[nodiscard]] bool is_estimated(probe_group group = GROUP_SYSCALLS) const {
        return groups.at(group).detached_ns > 0;
    }
};

// The kernel's own counters come first. Recordings keep these by position.
enum { kLossRecursion = LOSS_COUNT, kLossMissingLine, kLossRequestEvent, kLossKinds };

// Its Parts are what each subject counts outside the rows.
struct Sample : Parts {
    std::uint64_t duration_ns = 0;
    std::map<TaskId, ProcessSample> processes;
    Calibration calibration;  // at the end of the span
    std::array<std::uint64_t, kLossKinds> losses{};
    std::uint64_t bystander_calls = 0;
    std::uint64_t bystander_probe_ns = 0;  // in probes other than the syscall ones
    std::uint64_t self_cpu_ns = 0;
    std::uint64_t map_bytes = 0;
    std::uint32_t cpus = 0;
    std::uint64_t page_bytes = 0;
    bool counts_io = false;                 // USAGE_READS and the three after it
    std::optional<std::string> platform;    // the hypervisor beneath this kernel, or "none"
    std::optional<std::uint64_t> steal_ns;  // of all CPUs
    std::optional<PerfCounts> counters;
    Coverage coverage;
    std::string clocksource;
    // For each kind of use, the most calls that any one can have lost to "other".
    std::array<std::uint64_t, ROW_KINDS> most_folded{};
    bool lacks_uses = false;  // those of a chosen process could not be told from the others'

    // Adds the span that follows this one.
    void extend(const Sample& later);
    void end_flights();
    // Adds what the subjects counted, with the pages that they charge to processes.
    void add_subjects(const Sample& part);
};

void append(Activity& into, const Activity& later);
void append(ProcessSample& into, const ProcessSample& later);

}  // namespace systoll
