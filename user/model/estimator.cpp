#include "model/estimator.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "model/exited.h"

namespace systoll {
namespace {

// The probes start each window cold, and share the caches with the program, so they cost it more
// than they cost the calibration loop. The calls' own time bounds any excess in this.
constexpr double kColdProbes = 1.06;
// How far the calibration may be from what the probes cost a real program.
constexpr double kProbeDoubt = 0.08;
constexpr double kColdProbeDoubt = 0.25;  // after a sleep

std::optional<probe_group> group_of(row_kind kind) {
    if (kind == ROW_STALL || kind == ROW_SLOW_CALL) return std::nullopt;
    if (kind == ROW_SYSCALL) return GROUP_SYSCALLS;
    return kind == ROW_PAGES ? GROUP_CACHE : GROUP_TRAPS;
}

std::uint64_t timed_events(const Tally& tally) {
    std::uint64_t total = 0;
    for (const Cell& cell : tally.time_cells()) total += cell.count;
    return total;
}

void recalibrate(Tally& tally, const Window& window) {
    const std::uint64_t calls = tally.sums[SUM_COUNT];
    const double more_inner_ns = real(calls - std::min(calls, tally.sums[SUM_UNTIMED])) *
                                 (window.measured.inner_ns - window.booked.inner_ns);
    tally.sums[SUM_CROSSING_NS] = scaled(calls, window.measured.crossing_ns);
    tally.sums[SUM_PROBE_NS] = scaled(calls, window.measured.probe_ns);
    tally.sums[SUM_INNER_NS] =
        static_cast<std::uint64_t>(std::max(0.0, real(tally.sums[SUM_INNER_NS]) + more_inner_ns));
}

// What the probes did to one thread in one window.
struct Drag {
    double cpu_ns = 0;  // without them
    double slowdown = 1;
    double doubtful_ns = 0;
};

Drag drag_on(const Tallies& rows, const window_usage& usage, double length_ns) {
    if (usage.cpu_ns == 0) return {};
    double probe_ns = real(usage.event_probe_ns);
    double crossing_ns = 0;
    double kernel_ns = 0;
    for (const auto& [key, tally] : rows) {
        if (kind_of(key) != ROW_SYSCALL) continue;
        probe_ns += kColdProbes * real(tally.sums[SUM_PROBE_NS]);
        crossing_ns += real(tally.sums[SUM_CROSSING_NS]);
        kernel_ns += real(tally.sums[SUM_SPENT_NS]) - real(tally.sums[SUM_INNER_NS]);
    }
    const double traced_ns = real(usage.cpu_ns);
    Drag drag;
    drag.cpu_ns =
        std::min(traced_ns, std::max({traced_ns - probe_ns, 0.95 * crossing_ns, traced_ns / 10}));
    probe_ns = traced_ns - drag.cpu_ns;
    // A thread that never slept lost that share of its CPU time. Any other lost at most that time.
    const double base_ns = usage.sleeps == 0 ? traced_ns : std::max(traced_ns, length_ns);
    drag.slowdown = base_ns / (base_ns - probe_ns);
    drag.doubtful_ns = (usage.sleeps == 0 ? kProbeDoubt : kColdProbeDoubt) * probe_ns;
    // It may have been spinning on a clock, and then the probes only shortened the spin.
    const double user_ns = drag.cpu_ns - crossing_ns - std::max(0.0, kernel_ns);
    if (usage.sleeps == 0 && user_ns > drag.cpu_ns / 3)
        drag.doubtful_ns += std::min(probe_ns, user_ns);
    return drag;
}

void scale(PageCounts& pages, double factor) {
    for (std::uint64_t& count : pages) count = scaled(count, factor);
}

void scale(Activity& events, double factor) {
    for (auto& [key, tally] : events.rows) tally.scale(factor);
    events.usage[USAGE_INTERRUPTS] = scaled(events.usage[USAGE_INTERRUPTS], factor);
}

// Leaves alone what the subjects count exactly.
void scale(Sample& events, double factor) {
    for (auto& [id, process] : events.processes) {
        scale(process, factor);
        for (auto& [tid, thread] : process.threads) scale(thread, factor);
    }
    if (events.cache) {
        CacheSample& cache = *events.cache.data;
        scale(cache.host, factor);
        scale(cache.targets, factor);
        for (auto* places : {&cache.files, &cache.cgroups}) {
            for (auto& [id, place] : *places) scale(place.pages, factor);
        }
    }
    if (!events.reclaim) return;
    for (KswapdSample& node : events.reclaim.data->nodes)
        node.evicted_pages = scaled(node.evicted_pages, factor);
}

// The part of the subjects' counts that `scale` changes.
Sample sampled_part(const Sample& subjects) {
    Sample part;
    part.processes = subjects.processes;
    CacheSample& cache = part.cache.data.emplace(*subjects.cache.data);
    cache.eviction_ages = {};
    if (cache.host_refaulted_pages) cache.host_refaulted_pages = 0;
    if (!subjects.reclaim) return part;
    ReclaimSample& reclaim = part.reclaim.data.emplace();
    for (const KswapdSample& node : subjects.reclaim->nodes)
        reclaim.nodes.push_back({.node = node.node, .evicted_pages = node.evicted_pages});
    return part;
}

}  // namespace

// Calls `change` on the process's account and row and, if threads are kept apart, on the thread's.
template <typename Change>
void Estimator::apply(const ThreadRef& who, const Change& change) {
    ProcessAccount& account = accounts_[who.process];
    ProcessSample& process = span_.processes[who.process];
    process.comm = who.process_comm;
    change(account, process);
    if (!by_thread_) return;
    Activity& thread = process.threads[who.thread];
    thread.comm = who.thread_comm;
    change(account.threads[who.thread], thread);
}

void Estimator::open_window(const Window& window) {
    window_ = window;
    last_window_ = {};
    slowed_pages_ = pages_ = 0;
}

void Estimator::add_thread(const ThreadRef& who, Activity seen, const window_usage& usage) {
    for (auto& [key, tally] : seen.rows) {
        if (kind_of(key) == ROW_SYSCALL) recalibrate(tally, window_);
    }
    const Drag drag = drag_on(seen.rows, usage, window_.length_ns);
    const double weight = window_.weight(GROUP_SYSCALLS) * drag.slowdown;
    apply(who, [&](Account& account, Activity&) {
        account.open_cpu_ns += weight * drag.cpu_ns;
        account.doubtful_ns += weight * drag.doubtful_ns;
    });
    for (auto& [key, tally] : seen.rows) {
        if (kind_of(key) != ROW_SYSCALL) continue;
        const double calls = real(tally.sums[SUM_COUNT]);
        if ((call_traits(call_of(key)) & TRAIT_NO_RETURN) == 0)
            tally.cut_off = tally.sums[SUM_UNTIMED];
        tally.scale(weight);
        apply(who, [&](Account& account, Activity&) {
            AccountRow& row = account.rows[call_of(key)];
            row.tally.merge(tally);
            for (Moments* moments : {&row.moments, &account.calls}) {
                moments->open += weight * calls;
                moments->seen += calls;
            }
            account.paced_calls += weight / drag.slowdown * calls;
        });
    }
    seen.rows.erase_if([](const auto& row) { return kind_of(row.first) == ROW_SYSCALL; });
    add_events(who, std::move(seen), drag.slowdown);
}

void Estimator::add_events(const ThreadRef& who, Activity events, double slowdown) {
    const auto count_trap = [&](std::uint64_t count, double weight) {
        windows_[GROUP_TRAPS].events.open += weight * real(count);
        windows_[GROUP_TRAPS].events.seen += real(count);
    };
    const auto remember = [&](probe_group group, const auto& change) {
        ProcessSample& process = last_window_.at(group).processes[who.process];
        change(process);
        if (by_thread_) change(process.threads[who.thread]);
    };
    for (auto& [key, tally] : events.rows) {
        const std::optional<probe_group> group = group_of(kind_of(key));
        if (!group || window_.weight(*group) == 0) continue;
        const double weight = window_.weight(*group) * slowdown;
        if (group == GROUP_CACHE) {
            pages_ += real(tally.sums[SUM_AMOUNT]);
            slowed_pages_ += real(tally.sums[SUM_AMOUNT]) * slowdown;
        } else {
            count_trap(tally.sums[SUM_COUNT], weight);
        }
        if (kind_of(key) == ROW_KVM_EXIT)
            tally.cut_off =
                tally.sums[SUM_COUNT] - std::min(tally.sums[SUM_COUNT], timed_events(tally));
        tally.scale(weight);
        remember(*group, [&](Activity& last) { last.rows[key].merge(tally); });
    }
    // Interrupts keep to the clock, however slowly their victim runs.
    if (const double weight = window_.weight(GROUP_TRAPS); weight > 0) {
        count_trap(events.usage[USAGE_INTERRUPTS], weight);
        events.usage[USAGE_INTERRUPTS] = scaled(events.usage[USAGE_INTERRUPTS], weight);
        remember(GROUP_TRAPS, [&](Activity& last) {
            last.usage[USAGE_INTERRUPTS] += events.usage[USAGE_INTERRUPTS];
        });
    }
    apply(who, [&](Account&, Activity& activity) {
        events.comm = activity.comm;
        append(activity, events);
    });
}

void Estimator::scale_cache(Sample& subjects) {
    const double weight = window_.weight(GROUP_CACHE) * (pages_ > 0 ? slowed_pages_ / pages_ : 1);
    windows_[GROUP_CACHE].events.open = weight * real(subjects.cache->host.weight());
    windows_[GROUP_CACHE].events.seen += real(subjects.cache->host.weight());
    scale(subjects, weight);
    last_window_[GROUP_CACHE].add_subjects(sampled_part(subjects));
}

void Estimator::close_window(Sample subjects) {
    if (subjects.cache && window_.weight(GROUP_CACHE) > 0) scale_cache(subjects);
    span_.add_subjects(subjects);
    for (std::size_t group = 0; group < windows_.size(); group++) {
        const double stands_for_ns = window_.stands_for_ns[group];
        if (stands_for_ns == 0) continue;
        GroupWindows& windows = windows_[group];
        windows.count++;
        windows.length_ns += window_.length_ns;
        windows.s += stands_for_ns;
        windows.ss += stands_for_ns * stands_for_ns;
        windows.events.close(0, stands_for_ns);
    }
    for (auto& [id, account] : accounts_) {
        account.close_window(window_.stands_for_ns[GROUP_SYSCALLS]);
        for (auto& [tid, thread] : account.threads)
            thread.close_window(window_.stands_for_ns[GROUP_SYSCALLS]);
    }
}

void Estimator::cover_last_gap(probe_group group, double gap_ns) {
    if (window_.stands_for_ns.at(group) == 0) return;
    Sample events = std::exchange(last_window_.at(group), {});
    scale(events, gap_ns / window_.stands_for_ns.at(group));
    // A process that the span does not have has not run since.
    for (const auto& [id, process] : std::exchange(events.processes, {})) {
        if (span_.processes.contains(id)) append(span_.processes[id], process);
    }
    span_.add_subjects(events);
}

void Estimator::add_sleep(const ThreadRef& who, double blocked_ns, Call call, double asleep_ns,
                          bool has_ended) {
    apply(who, [&](Account& account, Activity&) {
        account.blocked_ns += blocked_ns;
        account.asleep_ns += asleep_ns;
        if (asleep_ns == 0 || call >= CALL_COUNT) return;
        account.rows[call].asleep_ns += asleep_ns;
        account.rows[call].sleeps += has_ended ? 1 : 0;
    });
}

// Short-lived processes are hardly ever caught one by one, but those of one name together are.
void Estimator::pool_exited(const Settlement& settlement) {
    std::map<TaskId, std::vector<TaskId>> by_name;
    for (const auto& [id, process] : span_.processes) {
        if (process.exited && id.id != 0 && !settlement.is_often_seen(accounts_[id], process))
            by_name[TaskId::exited(process.comm, process.cgroup)].push_back(id);
    }
    for (const auto& [group, ids] : by_name) {
        if (ids.size() < 2) continue;
        for (const TaskId id : ids) {
            ProcessAccount& pool = accounts_[fold_process(span_, id)];
            ProcessAccount account = std::move(accounts_.extract(id).mapped());
            pool.merge(account);
            pool.threads.merge(account.threads);
        }
    }
}

Sample Estimator::settle(double span_ns, double unclocked_ns) {
    const Settlement settlement(windows_[GROUP_SYSCALLS], span_ns, unclocked_ns);
    pool_exited(settlement);
    for (auto& [id, process] : span_.processes) {
        ProcessAccount& account = accounts_[id];
        for (auto& [tid, thread] : process.threads) settlement.settle(account.threads[tid], thread);
        settlement.settle(account, process);
    }
    for (const probe_group group : {GROUP_CACHE, GROUP_TRAPS}) {
        const GroupWindows& windows = windows_.at(group);
        if (windows.count == 0) continue;
        span_.coverage.groups.at(group).estimated_events = windows.events.x;
        span_.coverage.groups.at(group).error = {chance_by_time(windows.events, windows), 0};
    }
    span_.coverage.windows = static_cast<std::uint64_t>(windows_[GROUP_SYSCALLS].count);
    accounts_.clear();
    windows_ = {};
    return std::exchange(span_, {});
}

}  // namespace systoll
