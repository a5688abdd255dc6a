// An Interval is a Sample with its costs worked out, ready for any output.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/costs.h"
#include "model/hypervisor_report.h"
#include "model/memory_report.h"
#include "model/sample.h"

namespace systoll {

struct SyscallRow {
    Call call = 0;
    Costs costs;
};

struct TaskRow {
    TaskId id;
    std::string comm;
    Costs costs;
    std::vector<SyscallRow> syscalls;
    bool exited = false;
    std::uint64_t exits = 0;
};

struct ProcessRow : TaskRow {
    std::string cgroup;
    bool seccomp = false;
    std::vector<TaskRow> threads;
};

struct CgroupRow {
    std::string path;  // empty if unknown
    std::uint64_t processes = 0;
    Costs costs;
};

struct Loss {
    std::string_view key;
    std::string_view meaning;
    std::uint64_t count = 0;
};

// What tracing itself cost.
struct Overhead {
    double probe_ns = 0;  // paid by the targets
    std::uint64_t bystander_calls = 0;
    double bystander_ns = 0;
    std::uint64_t self_cpu_ns = 0;
    std::uint64_t map_bytes = 0;
    Figure target_pct;       // probe time as a share of the targets' CPU time
    Figure host_pct;         // all of it as a share of every CPU
    Figure busiest_cpu_pct;  // what the budget limits
};

// Something that is wrong, stated for whoever has to fix it.
struct Finding {
    std::string_view id;
    TaskId task;
    std::string comm;
    std::string evidence;
    std::string remedy;
    double cost_ns = 0;              // what it is ranked by
    Figure gain_ns = std::nullopt;   // that the remedy would save
    Figure gain_pct = std::nullopt;  // of the process's CPU time

    [[nodiscard]] std::string text() const;
};

struct Interval {
    std::uint64_t duration_ns = 0;
    Calibration calibration;
    Coverage coverage;
    Costs total;
    std::vector<SyscallRow> syscalls;
    std::vector<ProcessRow> processes;
    std::vector<Loss> losses;
    Overhead overhead;
    Subject<CacheReport> cache;
    Subject<ReclaimReport> reclaim;
    HypervisorReport hypervisor;
    std::string no_interrupts;  // why they were not counted
    std::optional<PerfCounts> counters;
    InspectionReport inspection;
    std::string clocksource;
    std::vector<Finding> findings;  // the dearest first
    bool filtered = false;          // some syscalls are left out
    bool by_thread = false;

    [[nodiscard]] std::uint64_t lost_total() const;
    [[nodiscard]] bool is_estimated() const;
    // Whether some of this platform's interrupts pass no tracepoint.
    [[nodiscard]] bool misses_interrupts() const {
        return no_interrupts.empty() && hypervisor.platform == "hyper-v";
    }
    [[nodiscard]] double coverage_pct(probe_group group = GROUP_SYSCALLS) const;
    // Of the group's events in all.
    [[nodiscard]] Figure error_pct(probe_group group = GROUP_SYSCALLS) const;
};

// Which rows to show, and in what order.
struct View {
    CallFilter filter;
    std::string sort = "cpu";
    bool by_thread = false;
    std::optional<WhatIf> what_if = std::nullopt;
};

Interval make_interval(const Sample& sample, const View& view);
std::vector<CgroupRow> by_cgroup(const Interval& interval);

}  // namespace systoll
