#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "model/estimator.h"
#include "model/groups.h"
#include "model/ratio.h"

namespace systoll {
namespace {

using ByGroup = std::array<double, GROUP_STANDING>;

// None for a row that is counted as it stands.
std::optional<probe_group> group_of(row_kind kind) {
    switch (kind) {
        case ROW_SYSCALL:
            return GROUP_SYSCALLS;
        case ROW_PAGES:
            return GROUP_CACHE;
        case ROW_STALL:
            return GROUP_STALLS;
        case ROW_PROXY:
        case ROW_XEN_OPERATION:
        case ROW_XEN_EVENT:
        case ROW_KVM_EXIT:
        case ROW_KVM_HYPERCALL:
            return GROUP_TRAPS;
        case ROW_SLOW_CALL:
            break;
    }
    return std::nullopt;
}

std::uint64_t timed_events(const Tally& tally) {
    std::uint64_t total = 0;
    for (const Cell& cell : tally.time_cells()) total += cell.count;
    return total;
}

template <typename Counts>
void scale_each(Counts& counts, double factor) {
    for (std::uint64_t& count : counts) count = scaled(count, factor);
}

// Adds one window's events to a span.
class Scaler {
public:
    // A group with no weight was attached all along. Its events count once, or with `again`, not at
    // all.
    Scaler(const Window& window, const ByGroup& weights, bool again)
        : window_(window), weights_(weights), exact_(again ? 0 : 1) {}

    void add_to(Sample& span, bool by_thread) {
        for (const auto& [id, process] : window_.seen.processes) {
            // A process that the span does not have has not run since.
            if (exact_ == 0 && !span.processes.contains(id)) continue;
            for (const auto& [tid, thread] : process.threads) {
                Activity events = events_of(thread);
                if (events.rows.empty() && events.usage == Usage{}) continue;
                ProcessSample& into = span.processes[id];
                if (into.comm.empty()) into.comm = process.comm;
                append(into, events);
                if (by_thread) append(into.threads[tid], events);
            }
        }
        add_subjects(span);
    }

    ByGroup seen{};
    ByGroup estimated{};

private:
    [[nodiscard]] double factor(probe_group group, double slowdown = 1) const {
        return weights_.at(group) > 0 ? weights_.at(group) * slowdown : exact_;
    }

    void count(probe_group group, std::uint64_t events, double factor) {
        seen.at(group) += real(events);
        estimated.at(group) += real(events) * factor;
    }

    Activity events_of(const Activity& thread) {
        const double slowdown = drag_on(thread, window_.seen).slowdown;
        Activity events;
        for (auto [key, tally] : thread.rows) {
            const std::optional<probe_group> group = group_of(kind_of(key));
            if (group == GROUP_SYSCALLS) continue;
            if (!group || weights_.at(*group) == 0) {
                if (exact_ > 0) events.rows[key] = tally;
                continue;
            }
            if (group == GROUP_CACHE) {
                pages_ += real(tally.sums[SUM_AMOUNT]);
                slowed_pages_ += real(tally.sums[SUM_AMOUNT]) * slowdown;
            }
            if (group == GROUP_TRAPS)
                count(*group, tally.sums[SUM_COUNT], factor(*group, slowdown));
            if (kind_of(key) == ROW_KVM_EXIT)
                tally.cut_off =
                    tally.sums[SUM_COUNT] - std::min(tally.sums[SUM_COUNT], timed_events(tally));
            tally.scale(factor(*group, group == GROUP_STALLS ? 1 : slowdown));
            events.rows[key] = tally;
        }
        // Interrupts keep to the clock, however slowly their victim runs.
        count(GROUP_TRAPS, thread.usage[USAGE_INTERRUPTS], factor(GROUP_TRAPS));
        events.usage[USAGE_INTERRUPTS] =
            scaled(thread.usage[USAGE_INTERRUPTS], factor(GROUP_TRAPS));
        return events;
    }

    void add_subjects(Sample& span) {
        const double paging = factor(GROUP_CACHE, pages_ > 0 ? slowed_pages_ / pages_ : 1);
        Sample part;
        for (const auto& [id, process] : window_.seen.processes) {
            if (process.rows.empty() || (exact_ == 0 && !span.processes.contains(id))) continue;
            ProcessSample& owner = part.processes[id] = process;
            if (paging == 1) continue;
            for (auto& [key, tally] : owner.rows) tally.scale(paging);
        }
        part.cache = window_.seen.cache;
        part.reclaim = window_.seen.reclaim;
        if (exact_ > 0) part.proxies = window_.seen.proxies;
        if (part.cache) scale(*part.cache.data, paging);
        if (part.reclaim) scale(*part.reclaim.data, paging);
        span.add_subjects(part);
    }

    void scale(CacheSample& cache, double paging) {
        count(GROUP_CACHE, cache.host.weight(), paging);
        scale_each(cache.host, paging);
        scale_each(cache.targets, paging);
        for (auto* places : {&cache.files, &cache.cgroups}) {
            for (auto& [id, place] : *places) scale_each(place.pages, paging);
        }
        if (exact_ > 0) return;
        cache.eviction_ages = {};
        if (cache.host_refaulted_pages) cache.host_refaulted_pages = 0;
    }

    void scale(ReclaimSample& reclaim, double paging) {
        const double stalling = factor(GROUP_STALLS);
        for (const std::uint64_t stalls : reclaim.host_stalls)
            count(GROUP_STALLS, stalls, stalling);
        scale_each(reclaim.host_stalls, stalling);
        scale_each(reclaim.host_stall_ns, stalling);
        for (KswapdSample& node : reclaim.nodes) {
            node = {node.node, scaled(node.wakeups, stalling), scaled(node.cpu_ns, exact_),
                    scaled(node.probe_ns, exact_), scaled(node.evicted_pages, paging)};
        }
    }

    const Window& window_;
    ByGroup weights_;
    double exact_;
    // The targets' pages, without and with their own slowdown.
    double pages_ = 0;
    double slowed_pages_ = 0;
};

struct Series {
    std::vector<double> events;
    std::vector<double> spans_ns;
    double seen = 0;
    double estimated = 0;
};

}  // namespace

void estimate_events(Sample& span, const Sightings& sightings, bool by_thread) {
    std::array<Series, GROUP_STANDING> series;
    for (const Window& window : sightings.of_span()) {
        ByGroup weights{};
        for (const GroupName& each : kGroups) weights.at(each.group) = window.weight(each.group);
        Scaler scaler(window, weights, false);
        scaler.add_to(span, by_thread);
        for (std::size_t group = 0; group < series.size(); group++) {
            if (weights[group] == 0) continue;
            series[group].events.push_back(scaler.estimated[group]);
            series[group].spans_ns.push_back(weights[group] * window.fair_length_ns());
            series[group].seen += scaler.seen[group];
            series[group].estimated += scaler.estimated[group];
        }
    }
    for (std::size_t group = 0; group < series.size(); group++) {
        const Series& sampled = series[group];
        if (sampled.seen == 0) continue;
        const double share =
            std::max(ratio_of(sampled.events, sampled.spans_ns).error, 2 / std::sqrt(sampled.seen));
        span.coverage.groups.at(group).estimated_events = sampled.estimated;
        span.coverage.groups.at(group).error = {std::pow(share * sampled.estimated, 2)};
    }
    for (const GroupName& each : kGroups) {
        const auto saw_it = [&](const Window& window) { return window.weight(each.group) > 0; };
        const auto last =
            std::find_if(sightings.windows.rbegin(), sightings.windows.rend(), saw_it);
        if (last == sightings.windows.rend() || sightings.last_gap_ns.at(each.group) == 0) continue;
        ByGroup weights{};
        weights.at(each.group) = sightings.last_gap_ns.at(each.group) / last->fair_length_ns();
        Scaler(*last, weights, true).add_to(span, by_thread);
    }
}

}  // namespace systoll
