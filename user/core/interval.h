// An Interval is a Sample with its costs worked out, ready for any output.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/costs.h"
#include "core/sample.h"
#include "core/span.h"

namespace systoll {

class Account;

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
    std::string script;
    std::string cgroup;
    std::shared_ptr<const CgroupLabels> labels;  // of that
    bool seccomp = false;
    std::vector<TaskRow> threads;
};

// The processes of one name and script in one cgroup.
struct ProgramRow {
    std::string name;  // with as much as it takes to tell it from the others
    // Their figures together, under the id of the dearest.
    const ProcessRow* sum = nullptr;
    absl::InlinedVector<const ProcessRow*, 1> members;
    std::uint64_t processes = 0;  // one member may stand for many dead ones
    std::shared_ptr<const ProcessRow> kept_sum = {};
    std::shared_ptr<const Account> account = {};  // none for one process of a program
    // Its first finding, if it has any, and what they all cost.
    std::string_view trouble = {};
    double trouble_ns = 0;
    // Of the requests that it served.
    Figure requests_per_second = std::nullopt;
    Figure request_p99_ns = std::nullopt;

    [[nodiscard]] const Costs& costs() const { return sum->costs; }
    // The name is for a process that has since been folded with other dead ones.
    [[nodiscard]] bool includes(TaskId id, const std::string& comm) const;
    // The same from one Interval to the next.
    [[nodiscard]] std::string key() const;
    // As "nginx (812)" or "cc1 (800 processes)".
    [[nodiscard]] std::string text() const;
};

struct CgroupRow {
    std::string path;  // empty if unknown
    std::shared_ptr<const CgroupLabels> labels;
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

// What a remedy should save, as a share of the program's CPU time or of its wall time.
struct Gain {
    double low_pct = 0;
    double high_pct = 0;
    bool is_of_wall = false;
};

// Something that is wrong, stated for whoever has to fix it.
struct Finding {
    std::string_view id;
    ProgramRow program;         // or one process of it, if the others are not at fault
    std::string_view tab = {};  // of the live view, where its evidence is
    std::string evidence = {};
    std::string remedy = {};
    double cost_ns = 0;               // the time that it explains
    Figure gain_ns = std::nullopt;    // that the remedy would save
    Figure gain_pct = std::nullopt;   // of the program's CPU time
    std::string object = {};          // the file, socket or path that it is mostly about
    Figure share_pct = std::nullopt;  // of the program's active time
    std::optional<Gain> gain = std::nullopt;
    // In latency: of each request, or of the slowest 1%.
    Figure request_gain_ns = std::nullopt;
    Figure tail_gain_ns = std::nullopt;
    bool is_estimated = false;  // under a budget

    [[nodiscard]] std::string text() const;
};

// A total that is drawn over time, as a rate.
struct Gauge {
    std::string_view label;  // in the live view
    std::string_view chart;  // in HTML; gauges may share one
    std::string_view help;
    Unit unit;           // kPercent is that of an amount of time
    Figure amount;       // in the span
    double least_scale;  // so that a trickle is not drawn as a flood

    [[nodiscard]] Figure rate(std::uint64_t duration_ns) const;
};

// Its Parts are the subjects' reports. Its rows point at each other, so it cannot be copied.
struct Interval : Parts {
    Interval() = default;
    Interval(Interval&&) noexcept = default;
    Interval& operator=(Interval&&) noexcept = default;

    std::uint64_t duration_ns = 0;
    std::uint32_t cpus = 0;
    Calibration calibration;
    Coverage coverage;
    Costs total;
    std::vector<SyscallRow> syscalls;
    std::vector<ProcessRow> processes;
    std::vector<ProgramRow> programs;
    std::vector<Gauge> gauges;
    std::vector<Loss> losses;
    Overhead overhead;
    std::optional<PerfCounts> counters;
    std::string clocksource;
    std::string summary;
    std::vector<Finding> findings;  // the most harmful first
    bool filtered = false;          // some syscalls are left out
    bool by_thread = false;
    bool has_chosen_sort = false;
    std::optional<Span> span;  // if it is of a history

    [[nodiscard]] std::uint64_t lost_total() const;
    [[nodiscard]] bool is_estimated() const;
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
    stack_weight stacks = NO_STACKS;  // beside those that the trace was asked for
    bool waits_for_names = false;     // from debuginfod
    bool has_chosen_sort = false;     // or else people see programs by trouble and active time
};

// account/make_interval.cpp defines it.
Interval make_interval(const Sample& sample, const View& view);
double probe_ns_of(const Activity& activity);
std::vector<Gauge> gauges_of(const Sample& sample);
std::vector<CgroupRow> by_cgroup(const Interval& interval);

}  // namespace systoll
