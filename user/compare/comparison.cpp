#include "compare/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "base/error.h"
#include "base/quantile.h"
#include "base/text.h"
#include "base/units.h"
#include "compare/statistics.h"

namespace systoll {
namespace {

using Sides = std::array<Side, 2>;

constexpr double kAlpha = 0.05;
// Every row makes the others harder to call different, so minor syscalls get no row for their cost.
constexpr double kLeastCostShare = 0.02;
constexpr double kLeastObjectShare = 0.05;
constexpr std::size_t kMostDensities = 8;

template <typename Visit>
void for_each_run(const Sides& sides, const Visit& visit) {
    for (const Side& side : sides) {
        for (const RunSummary& run : side.runs) visit(run);
    }
}

std::size_t boots_in(const std::vector<RunSummary>& runs) {
    std::set<std::string> ids;
    for (const RunSummary& run : runs) ids.insert(run.host.boot_id);
    return ids.size();
}

std::map<std::string, std::string> facts_of(const RunSummary& run) {
    const Host& host = run.host;
    std::map<std::string, std::string> facts{
        {"kernel", host.kernel},
        {"cpu", host.cpu.value_or("unknown")},
        {"cpus", std::to_string(host.cpus)},
        {"pti", host.pti ? (*host.pti ? "on" : "off") : "unknown"},
        {"clocksource", host.clocksource.value_or("unknown")},
        {"hypervisor", host.hypervisor.value_or("unknown")},
        {"seccomp", host.seccomp ? "on" : "off"},
        {"page size", format_bytes(real(host.page_bytes))},
        {"workload", run.workload},
        {"traced", run.traced ? "yes" : "no"},
    };
    facts.insert(host.mitigations.begin(), host.mitigations.end());
    return facts;
}

std::vector<Change> changes_between(const Sides& sides) {
    std::map<std::string, std::array<std::set<std::string>, 2>> seen;
    std::array<std::vector<double>, 2> crossings;
    for (std::size_t i = 0; i < 2; i++) {
        for (const RunSummary& run : sides[i].runs) {
            for (const auto& [what, value] : facts_of(run)) seen[what][i].insert(value);
            crossings[i].push_back(run.crossing_ns);
        }
    }
    std::vector<Change> changes;
    const auto text = [](const std::set<std::string>& values) {
        return values.empty() ? "-" : join({values.begin(), values.end()}, " / ");
    };
    for (const auto& [what, values] : seen) {
        if (values[0] != values[1] || values[0].size() > 1)
            changes.push_back({what, {text(values[0]), text(values[1])}});
    }
    const double a_ns = median(crossings[0]);
    const double b_ns = median(crossings[1]);
    if (std::min(a_ns, b_ns) > 0 && std::max(a_ns, b_ns) > 1.25 * std::min(a_ns, b_ns))
        changes.push_back({"crossing", {format_time(a_ns), format_time(b_ns)}});
    return changes;
}

bool is_of_object(const MetricKey& key) {
    return key.metric == Metric::kObjectCalls || key.metric == Metric::kObjectTime;
}

// A temporary file or a pipe has another name in each run, and so gets no row.
bool matters_in_every_run(const Side& side, const std::string& object) {
    double shares = 0;
    for (const RunSummary& run : side.runs) {
        const auto found = run.object_shares.find(object);
        if (found == run.object_shares.end()) return false;
        shares += found->second;
    }
    return shares >= kLeastObjectShare * real(side.runs.size());
}

// A syscall that a traced run did not make, or an object that it did not use, has zero.
Figure value_in(const RunSummary& run, const MetricKey& key) {
    const auto found = run.values.find(key);
    if (found != run.values.end()) return found->second;
    if (is_of_object(key) && run.has_every_object) return 0;
    return key.metric == Metric::kCalls && run.traced ? Figure(0) : std::nullopt;
}

std::vector<MetricKey> common_keys(const Sides& sides) {
    std::set<MetricKey> keys;
    std::map<std::string, double> cost_shares;
    for (const Side& side : sides) {
        for (const RunSummary& run : side.runs) {
            for (const auto& [key, value] : run.values) {
                if (value > 0 && (!is_of_object(key) || matters_in_every_run(side, key.name)))
                    keys.insert(key);
            }
            for (const auto& [name, share] : run.cost_shares)
                cost_shares[name] += share / real(2 * side.runs.size());
        }
    }
    std::erase_if(keys, [&](const MetricKey& key) {
        bool everywhere =
            key.metric != Metric::kCallCost || cost_shares[key.name] >= kLeastCostShare;
        for_each_run(sides,
                     [&](const RunSummary& run) { everywhere &= value_in(run, key).has_value(); });
        return !everywhere;
    });
    return {keys.begin(), keys.end()};
}

// One metric on a log scale, where a ratio is a difference. Half of the smallest step that the
// metric can take is added, so that zero has a logarithm.
class Logs {
public:
    Logs(const Sides& sides, const MetricKey& key, bool by_boot) : step_(step_of(sides, key)) {
        for (const Side& side : sides) add_units(side, key, by_boot);
        const Figure first = value_in(sides[0].runs[0], key);
        for_each_run(sides, [&](const RunSummary& run) { varies_ |= value_in(run, key) != first; });
    }

    [[nodiscard]] bool varies() const { return varies_; }

    [[nodiscard]] Difference across(const Splits::Split& split) const {
        return {group_of(split, true), group_of(split, false)};
    }

    // The figures alone, with no verdict.
    [[nodiscard]] ComparedRow row(const MetricKey& key, const Splits::Split& split) const {
        const Group a = group_of(split, true);
        const Group b = group_of(split, false);
        ComparedRow row{key, value_of(a), value_of(b), std::exp(a.mean - b.mean)};
        if (row.has_ratio()) row.speed = row.a / row.b;
        return row;
    }

    // The half step draws the ratio of small counts towards 1. This is the factor that takes a
    // difference of these logarithms back to one of the row's own figures.
    [[nodiscard]] double stretch(const ComparedRow& row) const {
        if (!row.has_ratio()) return 1;
        const double shifted = std::log((row.a + step_ / 2) / (row.b + step_ / 2));
        return std::abs(shifted) > 1e-9 ? std::log(row.speed) / shifted : 1 + step_ / 2 / row.a;
    }

private:
    static double step_of(const Sides& sides, const MetricKey& key) {
        if (!is_amount(key.metric)) return key.metric == Metric::kHypercalls ? 0.01 : 1;
        double step = 0;
        for_each_run(sides, [&](const RunSummary& run) { step = std::max(step, run.resolution); });
        return step;
    }

    void add_units(const Side& side, const MetricKey& key, bool by_boot) {
        std::map<std::string, std::vector<double>> units;
        for (const RunSummary& run : side.runs) {
            units[by_boot ? run.host.boot_id : std::to_string(units.size())].push_back(
                std::log(value_in(run, key).value_or(0) + step_ / 2));
        }
        for (const auto& [id, logs] : units) units_.push_back(Group(logs, 0).mean);
    }

    // Small counts that happen to repeat are not proof that they never vary.
    [[nodiscard]] Group group_of(const Splits::Split& split, bool first) const {
        std::vector<double> logs;
        for (std::size_t i = 0; i < units_.size(); i++) {
            if (split[i] == first) logs.push_back(units_[i]);
        }
        return {logs, std::min(0.5, step_ / 2 / std::exp(std::ranges::max(logs)))};
    }

    [[nodiscard]] double value_of(const Group& group) const {
        const double value = std::exp(group.mean) - step_ / 2;
        const double steps = value / step_;
        return std::abs(steps - std::round(steps)) < 1e-6 ? std::max(0.0, std::round(steps)) * step_
                                                          : value;
    }

    double step_;
    std::vector<double> units_;  // A's, then B's
    bool varies_ = false;
};

// The verdicts on all the rows, which share one risk of a false `different`.
class RowTests {
public:
    RowTests(const Sides& sides, const std::vector<MetricKey>& keys, bool by_boot)
        : counts_{units_in(sides[0], by_boot), units_in(sides[1], by_boot)},
          splits_(counts_[0], counts_[1]) {
        for (const MetricKey& key : keys) metrics_.try_emplace(key, sides, key, by_boot);
        // A figure that is the same in every run cannot be called different, so it is no test.
        tests_ = std::max(1.0, static_cast<double>(std::ranges::count_if(
                                   metrics_ | std::views::values, &Logs::varies)));
    }

    [[nodiscard]] ComparedRow row(const MetricKey& key, double detect_pct) {
        const Logs& metric = metrics_.at(key);
        ComparedRow row = metric.row(key, splits_.actual());
        const double fewest = real(std::ranges::min(counts_));
        if (fewest < 2 || splits_.p(0) >= kAlpha) return row;
        const Difference difference = metric.across(splits_.actual());
        row.p = std::min(1.0, difference.p() * tests_);
        if (row.p < kAlpha) {
            // Units that agree by luck fake a small spread, and so an interval that is too narrow.
            row.p = std::max(*row.p, splits_.p(splits_that_rival(difference)));
            if (row.p >= kAlpha) return row;
        }
        row.verdict = row.p < kAlpha ? Verdict::kDifferent : Verdict::kNoEvidence;
        if (!metric.varies()) return row;
        const double alpha = kAlpha / tests_;
        const double margin = difference.margin(alpha) * metric.stretch(row);
        row.low = row.speed * std::exp(-margin);
        row.high = row.speed * std::exp(margin);
        row.detectable_pct = 100 * std::expm1(difference.detectable(alpha));
        row.more_needed =
            std::max(0.0, difference.count_needed(std::log1p(detect_pct / 100), alpha) - fewest);
        return row;
    }

private:
    static std::size_t units_in(const Side& side, bool by_boot) {
        return by_boot ? boots_in(side.runs) : side.runs.size();
    }

    // A rival in any row counts, since luck had every row to choose from.
    std::size_t splits_that_rival(const Difference& difference) {
        if (by_luck_.empty()) deal_again();
        return static_cast<std::size_t>(std::ranges::count_if(by_luck_, [&](const auto& rows) {
            return std::ranges::any_of(
                rows, [&](const Difference& other) { return rivals(other, difference); });
        }));
    }

    // Among few splits, leading in only size or sureness is too easy a thing to do by luck.
    [[nodiscard]] bool rivals(const Difference& other, const Difference& actual) const {
        const bool large = other.is_as_large_as(actual);
        const bool sure = other.is_as_sure_as(actual);
        if (!splits_.are_few()) return large && sure;
        return sure || (large && other.p() * tests_ < kAlpha);
    }

    void deal_again() {
        for (const Splits::Split& split : splits_.others()) {
            std::vector<Difference>& rows = by_luck_.emplace_back();
            for (const auto& [key, metric] : metrics_) {
                if (metric.varies()) rows.push_back(metric.across(split));
            }
        }
    }

    std::array<std::size_t, 2> counts_;
    Splits splits_;
    std::map<MetricKey, Logs> metrics_;
    double tests_ = 1;
    std::vector<std::vector<Difference>> by_luck_;  // for each other split, of each row that varies
};

std::vector<Comparison::Density> densities_of(const Sides& sides,
                                              const std::vector<MetricKey>& keys) {
    std::vector<Comparison::Density> densities;
    for (const MetricKey& key : keys) {
        if (key.metric != Metric::kLatency && key.metric != Metric::kCallCost) continue;
        Comparison::Density& density = densities.emplace_back(Comparison::Density{key, {}});
        for (std::size_t i = 0; i < 2; i++) {
            for (const RunSummary& run : sides[i].runs) {
                if (run.distributions.contains(key))
                    density.tallies[i].merge(run.distributions.at(key));
            }
        }
    }
    std::ranges::sort(densities, std::greater{}, [](const Comparison::Density& density) {
        return std::pair(density.key.metric == Metric::kLatency,
                         density.tallies[0].sums[SUM_SPENT_NS]);
    });
    densities.resize(std::min(densities.size(), kMostDensities));
    return densities;
}

std::vector<std::string> cautions_on(const Sides& sides) {
    std::set<std::string> cautions;
    for_each_run(sides, [&](const RunSummary& run) {
        if (run.traced && run.basis != Basis::kSecond)
            cautions.insert(
                "Wall time, task clock and latencies include the probes' cost; --no-trace avoids "
                "that.");
        if (run.estimated) cautions.insert("Some runs were estimated, under a budget.");
        if (run.lost > 0) cautions.insert("Some runs lost events; systoll report shows which.");
    });
    return {cautions.begin(), cautions.end()};
}

}  // namespace

std::string_view verdict_name(Verdict verdict) {
    constexpr std::array<std::string_view, 3> kNames{"too-few-runs", "no-evidence", "different"};
    return kNames.at(static_cast<std::size_t>(verdict));
}

std::vector<const ComparedRow*> Comparison::regressions(double tolerated_pct) const {
    std::vector<const ComparedRow*> found;
    for (const ComparedRow& row : rows) {
        if (row.verdict == Verdict::kDifferent &&
            row.high.value_or(1) < 1 / (1 + tolerated_pct / 100))
            found.push_back(&row);
    }
    return found;
}

Comparison compare(const Sides& sides, double detect_pct) {
    Comparison result;
    result.detect_pct = detect_pct;
    result.basis = sides[0].runs.at(0).basis;
    for_each_run(sides, [&](const RunSummary& run) {
        if (run.basis != result.basis) {
            throw Error(
                "the recordings are of different kinds: of gen, of a command, or of a span of time",
                "record both sides in the same way");
        }
        result.by_boot |= run.host.boot_id != sides[0].runs[0].host.boot_id;
    });
    for (std::size_t i = 0; i < 2; i++)
        result.sides.at(i) = {sides[i].name, sides[i].runs.size(), boots_in(sides[i].runs)};
    result.environment = changes_between(sides);
    result.explained = explain(sides);
    std::ranges::copy(result.explained.setups, std::back_inserter(result.environment));
    result.cautions = cautions_on(sides);

    std::vector<MetricKey> keys = common_keys(sides);
    if (sides[0].runs[0].host.page_bytes != sides[1].runs.at(0).host.page_bytes) {
        std::erase_if(keys, [](const MetricKey& key) { return key.metric == Metric::kPages; });
        result.cautions.emplace_back("Pages are left out: the hosts' pages differ in size.");
    }
    if (keys.empty())
        throw Error("the recordings have no figure in common",
                    "check that something ran while they were made");
    RowTests tests(sides, keys, result.by_boot);
    for (const MetricKey& key : keys) {
        result.rows.push_back(tests.row(key, detect_pct));
        result.verdict = std::max(result.verdict, result.rows.back().verdict);
    }
    result.densities = densities_of(sides, keys);
    return result;
}

}  // namespace systoll
