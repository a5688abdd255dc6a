#include "core/sample.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "core/exited.h"
#include "core/subject.h"
#include "core/uses.h"
#include "core/wait_rules.h"

namespace systoll {
namespace {

template <typename Array>
void add_each(Array& into, const Array& more) {
    std::ranges::transform(into, more, into.begin(), std::plus{});
}

void append(Coverage& into, const Coverage& later) {
    into.budget_pct = std::max(into.budget_pct, later.budget_pct);
    into.is_put_off = later.is_put_off && into.windows == 0;
    into.windows += later.windows;
    into.busiest_cpu_ns += later.busiest_cpu_ns;
    for (std::size_t i = 0; i < into.groups.size(); i++) {
        into.groups[i].detached_ns += later.groups[i].detached_ns;
        into.groups[i].estimated_events += later.groups[i].estimated_events;
        into.groups[i].error += later.groups[i].error;
    }
}

void append(std::optional<PerfCounts>& into, const std::optional<PerfCounts>& later) {
    if (!into) {
        into = later;
    } else if (later) {
        for (const auto count :
             {&PerfCounts::task_clock_ns, &PerfCounts::cycles, &PerfCounts::instructions}) {
            if ((*later).*count) (*into).*count = ((*into).*count).value_or(0) + *((*later).*count);
        }
    }
}

}  // namespace

bool InFlight::operator==(const InFlight& other) const {
    const auto fields = [](const InFlight& flight) {
        return std::tuple(flight.call, flight.elapsed_ns, flight.waited_ns, flight.blocked_ns,
                          flight.runnable_ns, flight.rule, hash_of(flight.object),
                          flight.earlier_ns, flight.judged_ns, flight.resumed, flight.code);
    };
    return fields(*this) == fields(other);
}

void Activity::keep_wait_of(const InFlight& flight) {
    if (!flight.has_waited()) return;
    Tally& tally = rows[make_row_key(ROW_SYSCALL, 0, flight.call)];
    tally.sums[SUM_BLOCKED_NS] += flight.blocked_ns;
    tally.sums[SUM_RUNNABLE_NS] += flight.runnable_ns;
    usage[usage_of_rule(flight.rule)] += flight.unjudged_ns();
}

void Activity::end_flights() {
    for (const InFlight& flight : in_flight) keep_wait_of(flight);
    in_flight.clear();
}

void ProcessSample::end_waits() {
    for (const InFlight& flight : in_flight)
        add_wait(*this, wait_key(flight.rule, flight.wait_call()), flight.object, 0,
                 flight.unjudged_ns());
    end_flights();
    outside_calls.clear();
}

void Calibration::extend(const Calibration& later) {
    const Calibration earlier = std::exchange(*this, later);
    other_tracer |= earlier.other_tracer;
    if (earlier.crossing_high_ns == 0) return;
    crossing_low_ns = std::min(earlier.crossing_low_ns, later.crossing_low_ns);
    crossing_high_ns = std::max(earlier.crossing_high_ns, later.crossing_high_ns);
}

void append(Activity& into, const Activity& later) {
    if (!later.comm.empty()) into.comm = later.comm;
    add_each(into.usage, later.usage);
    for (const auto& [key, tally] : later.rows) into.rows[key].merge(tally);
    into.end_flights();
    into.in_flight = later.in_flight;
    into.exited |= later.exited;
    into.exits += later.exits;
    into.watched_cpu_ns += later.watched_cpu_ns;
    into.unwatched_cpu_ns += later.unwatched_cpu_ns;
    into.unseen_cpu_ns += later.unseen_cpu_ns;
    into.calls_error += later.calls_error;
}

void append(ProcessSample& into, const ProcessSample& later) {
    if (!later.script.empty() || (!later.comm.empty() && later.comm != into.comm))
        into.script = later.script;
    into.end_waits();
    if (later.exited && !into.exited) {
        for (auto& [id, thread] : into.threads) thread.exited = true;
    }
    append(static_cast<Activity&>(into), later);
    if (!later.names.empty() || (!later.cgroup.empty() && later.cgroup != into.cgroup))
        into.names = later.names;
    if (!later.cgroup.empty()) into.cgroup = later.cgroup;
    if (later.setup.is_known) into.setup = later.setup;
    into.seccomp |= later.seccomp;
    into.spilled |= later.spilled;
    into.left |= later.left;
    into.pooled |= later.pooled;
    into.outside_calls = later.outside_calls;
    for (const auto& [key, use] : later.uses) add_use(into, key.second, use.object, use.sums);
    for (const auto& [key, time] : later.profile) add_time(into.profile, time);
    for (const auto& [id, thread] : later.threads) append(into.threads[id], thread);
}

void Sample::add_subjects(const Sample& part) {
    for (const auto& [id, owner] : part.processes) {
        ProcessSample& process = processes[id];
        if (process.comm.empty()) process.comm = owner.comm;  // a file's record may predate an exec
        if (process.cgroup.empty()) process.cgroup = owner.cgroup;
        for (const auto& [key, tally] : owner.rows) process.rows[key].merge(tally);
    }
    for (const Subject* subject : subjects()) subject->extend(*this, part);
}

void Sample::end_flights() {
    for (auto& [id, process] : processes) {
        process.end_waits();
        for (auto& [tid, thread] : process.threads) thread.end_flights();
    }
}

void Sample::extend(const Sample& later) {
    if (duration_ns == 0) coverage.carried_ns = later.coverage.carried_ns;
    duration_ns += later.duration_ns;
    end_flights();
    for (const auto& [id, process] : later.processes) append(processes[id], process);
    for (const Subject* subject : subjects()) subject->extend(*this, later);
    calibration.extend(later.calibration);
    add_each(losses, later.losses);
    bystander_calls += later.bystander_calls;
    bystander_probe_ns += later.bystander_probe_ns;
    self_cpu_ns += later.self_cpu_ns;
    map_bytes = later.map_bytes;
    cpus = later.cpus;
    page_bytes = later.page_bytes;
    counts_io = later.counts_io;
    platform = later.platform;
    if (later.steal_ns) steal_ns = steal_ns.value_or(0) + *later.steal_ns;
    append(counters, later.counters);
    append(coverage, later.coverage);
    if (!later.clocksource.empty()) clocksource = later.clocksource;
    add_each(most_folded, later.most_folded);
    lacks_uses |= later.lacks_uses;
    fold_exited(*this);
    bound_uses(*this);
    bound_profiles(*this);
}

}  // namespace systoll
