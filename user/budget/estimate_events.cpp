#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "budget/estimator.h"
#include "budget/ratio.h"
#include "core/groups.h"
#include "core/subject.h"
#include "core/uses.h"

namespace systoll {
namespace {

using ByGroup = std::array<double, GROUP_STANDING>;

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
                append(static_cast<Activity&>(into), events);
                if (by_thread) append(into.threads[tid], events);
            }
        }
        add_subjects(span);
    }

    // Those of calls have estimates of their own.
    void add_uses(Sample& span, const Scaling& scaling) const {
        for (const auto& [id, process] : window_.seen.processes) {
            for_each_use(process, [&](RowKey key, const ObjectRef& object, UseSums sums) {
                if (is_use_by_calls(key) || (exact_ == 0 && !span.processes.contains(id))) return;
                for (std::uint64_t& sum : sums)
                    sum = scaled(sum, scaling.by_work.at(subject_of(key)->about.group));
                if (sums == UseSums{}) return;
                ProcessSample& into = span.processes[id];
                if (into.comm.empty()) into.comm = process.comm;
                add_use(into, key, object, sums);
            });
        }
    }

    ByGroup seen{};
    ByGroup estimated{};

private:
    // What the rows of one group had, without and with their tasks' slowdown.
    struct Work {
        double events = 0;
        double amount = 0;
        double slowed_amount = 0;
    };

    [[nodiscard]] bool is_sampled(probe_group group) const {
        return group < GROUP_STANDING && weights_.at(group) > 0;
    }
    [[nodiscard]] double factor(probe_group group) const {
        return is_sampled(group) ? weights_.at(group) : exact_;
    }

    Activity events_of(const Activity& thread) {
        const double slowdown = drag_on(thread, window_.seen).slowdown;
        Activity events;
        for (auto [key, tally] : thread.rows) {
            const Subject* subject = subject_of(key);
            if (subject == nullptr || kind_of(key) == ROW_SYSCALL || is_use(key)) continue;
            const probe_group group = subject->about.group;
            if (!is_sampled(group)) {
                if (exact_ > 0) events.rows[key] = tally;
                continue;
            }
            const double amount = real(std::max(tally.sums[SUM_AMOUNT], tally.sums[SUM_COUNT]));
            Work& work = work_.at(group);
            work = {work.events + real(tally.sums[SUM_COUNT]), work.amount + amount,
                    work.slowed_amount + amount * slowdown};
            subject->scale_row(tally, key, factor(group), slowdown);
            events.rows[key] = tally;
        }
        // Interrupts keep to the clock, however slowly their victim runs.
        work_[GROUP_TRAPS].events += real(thread.usage[USAGE_INTERRUPTS]);
        events.usage[USAGE_INTERRUPTS] =
            scaled(thread.usage[USAGE_INTERRUPTS], factor(GROUP_TRAPS));
        return events;
    }

    void add_subjects(Sample& span) {
        Scaling scaling{.once = exact_};
        for (std::size_t group = 0; group < PROBE_GROUPS; group++) {
            const Work& work = work_.at(group);
            scaling.by_time.at(group) = factor(static_cast<probe_group>(group));
            scaling.by_work.at(group) = scaling.by_time.at(group) *
                                        (work.amount > 0 ? work.slowed_amount / work.amount : 1);
        }
        Sample part;
        static_cast<Parts&>(part) = window_.seen;
        for (const auto& [id, process] : window_.seen.processes) {
            if (process.rows.empty() || (exact_ == 0 && !span.processes.contains(id))) continue;
            ProcessSample& charged = part.processes[id];
            charged.comm = process.comm;
            charged.cgroup = process.cgroup;
            charged.rows = process.rows;
            clear_uses(charged);
            for (auto& [key, tally] : charged.rows) {
                const Subject* subject = subject_of(key);
                const double by = subject != nullptr ? scaling.by_work.at(subject->about.group) : 1;
                if (by != 1) tally.scale(by);
            }
        }
        for (const Subject* subject : subjects()) {
            if (const std::uint64_t events = subject->scale(part, scaling); events > 0)
                work_.at(subject->about.group).events = real(events);
        }
        span.add_subjects(part);
        add_uses(span, scaling);
        for (std::size_t group = 0; group < seen.size(); group++) {
            seen.at(group) = work_.at(group).events;
            estimated.at(group) = seen.at(group) * scaling.by_work.at(group);
        }
    }

    const Window& window_;
    ByGroup weights_;
    double exact_;
    std::array<Work, PROBE_GROUPS> work_{};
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
            series[group].spans_ns.push_back(weights[group] * real(window.seen.duration_ns));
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
        weights.at(each.group) =
            sightings.last_gap_ns.at(each.group) / real(last->seen.duration_ns);
        Scaler(*last, weights, true).add_to(span, by_thread);
    }
}

}  // namespace systoll
