#include <fmt/core.h>

#include <numeric>

#include "base/clock.h"
#include "base/units.h"
#include "subjects/charges.h"
#include "subjects/reclaim/probes.h"
#include "subjects/reclaim/report.h"
#include "subjects/reclaim/tables.h"
#include "subjects/stored_subject.h"

namespace systoll {
namespace {

const std::size_t kStallCount = EventSums::reserve();
const std::size_t kStallNs = EventSums::reserve();

class Reclaim final : public StoredSubject<ReclaimSample> {
public:
    Reclaim() : StoredSubject("reclaim", {"reclaim", GROUP_STALLS, true, "Reclaim"}) {}

    [[nodiscard]] std::shared_ptr<SubjectProbes> load(const Probes& probes) const override {
        return load_reclaim_probes(probes);
    }

    // The detail is a stall_cause.
    [[nodiscard]] bool accepts(RowKey key) const override {
        return is_placed(key) && detail_of(key) < STALL_CAUSES;
    }

    // A stall is no shorter for the probes.
    void scale_row(Tally& tally, RowKey /*key*/, double factor,
                   double /*slowdown*/) const override {
        tally.scale(factor);
    }

    std::uint64_t scale(Sample& window, const Scaling& scaling) const override {
        std::optional<ReclaimSample>& reclaim = window.of<ReclaimSample>().data;
        if (!reclaim) return 0;
        const double factor = scaling.by_time[GROUP_STALLS];
        std::uint64_t seen = 0;
        for (std::uint64_t& stalls : reclaim->host_stalls)
            seen += std::exchange(stalls, scaled(stalls, factor));
        for (std::uint64_t& ns : reclaim->host_stall_ns) ns = scaled(ns, factor);
        for (KswapdSample& node : reclaim->nodes) {
            node = {node.node, scaled(node.wakeups, factor), scaled(node.cpu_ns, scaling.once),
                    scaled(node.probe_ns, scaling.once),
                    scaled(node.evicted_pages, scaling.by_work[GROUP_CACHE])};
        }
        return seen;
    }

    [[nodiscard]] std::span<const Column> columns() const override {
        using enum Unit;
        static constexpr std::array kColumns{
            Column{"stalls", "STALLS", "Times held up by reclaim, compaction or dirty throttling.",
                   kCount, false, [](const Costs& c) { return c.events[kStallCount]; }, nullptr,
                   "memory_stalls_total"},
            Column{"stall_ns", "STALLED", "Time lost in those stalls.", kTime, false,
                   [](const Costs& c) { return c.events[kStallNs]; }, nullptr,
                   "memory_stall_seconds_total"},
        };
        return kColumns;
    }

    void prepare(Costs& blank, const Sample& sample) const override {
        for (const std::size_t place : {kStallCount, kStallNs})
            blank.events.turn_on(place, static_cast<bool>(sample.of<ReclaimSample>()));
    }

    void charge(Costs& costs, RowKey /*key*/, const Tally& tally) const override {
        costs.events.add(kStallCount, tally.sums[SUM_COUNT]);
        costs.events.add(kStallNs, tally.sums[SUM_SPENT_NS]);
    }

    void add_gauges(const Sample& sample, std::vector<Gauge>& gauges) const override {
        Figure cpu_ns;
        Figure stalls;
        if (const auto& reclaim = sample.of<ReclaimSample>()) {
            cpu_ns = reclaim->kswapd_cpu_ns();
            stalls = std::accumulate(reclaim->host_stalls.begin(), reclaim->host_stalls.end(), 0.0);
        }
        gauges.push_back(
            {"kswapd", "kswapd CPU", "Its share of a core.", Unit::kPercent, cpu_ns, 10});
        gauges.push_back({"stalls", "The host's memory stalls", "The host's waits for memory.",
                          Unit::kCount, stalls, 1});
    }

    void analyse(const Sample& sample, const View& /*view*/, Interval& into) const override {
        into.of<ReclaimReport>().unavailable = sample.of<ReclaimSample>().unavailable;
        if (!sample.of<ReclaimSample>()) return;
        const auto added = std::ranges::find(into.gauges, "cache in", &Gauge::label);
        into.of<ReclaimReport>().data =
            report_reclaim(sample, added != into.gauges.end() ? added->amount : std::nullopt);
    }

    [[nodiscard]] Section publish(const Interval& interval) const override {
        const Maybe<ReclaimReport>& reclaim = interval.of<ReclaimReport>();
        if (!reclaim)
            return {.absences = {{"reclaim", "reclaim", "reclaim figures", reclaim.unavailable}}};
        return reclaim_section(interval, *reclaim);
    }
};

}  // namespace

const Subject& reclaim_subject() {
    static const Reclaim subject;
    return subject;
}

}  // namespace systoll
