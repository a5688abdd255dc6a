// Two sets of runs, metric by metric. docs/compare.md gives the method.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "compare/explain.h"

namespace systoll {

enum class Verdict : std::uint8_t { kTooFewRuns, kNoEvidence, kDifferent };

std::string_view verdict_name(Verdict verdict);

struct ComparedRow {
    MetricKey key;
    double a = 0;
    double b = 0;
    double speed = 1;  // a / b. If either is zero, it only tells which way and roughly how far
    Verdict verdict = Verdict::kTooFewRuns;
    // These need enough units for a verdict. A row that has only `p` could be a lucky split.
    Figure low = std::nullopt;
    Figure high = std::nullopt;
    Figure p = std::nullopt;  // corrected for the number of rows
    Figure detectable_pct = std::nullopt;
    Figure more_needed = std::nullopt;  // units on each side, to detect the difference asked for

    [[nodiscard]] bool has_ratio() const { return a > 0 && b > 0; }
};

struct Comparison {
    struct SideFacts {
        std::string name;
        std::size_t runs = 0;
        std::size_t boots = 0;
    };
    struct Density {
        MetricKey key;
        std::array<Tally, 2> tallies;
    };

    std::array<SideFacts, 2> sides;
    bool by_boot = false;
    Basis basis = Basis::kRun;
    double detect_pct = 0;
    Verdict verdict = Verdict::kTooFewRuns;
    Explained explained;
    std::size_t days = 1;  // that B was held against
    std::vector<Change> environment;
    // Of two spans of a history: the findings that only one has, and the programs whose time a
    // second differs.
    std::vector<Change> findings;
    std::vector<Change> programs;
    std::vector<ComparedRow> rows;
    std::vector<Density> densities;
    std::vector<std::string> cautions;

    [[nodiscard]] const char* unit() const { return by_boot ? "boot" : "run"; }
    // The rows in which B is surely slower, by more than that.
    [[nodiscard]] std::vector<const ComparedRow*> regressions(double tolerated_pct) const;
};

// Throws if the runs cannot be compared.
Comparison compare(const std::array<Side, 2>& sides, double detect_pct);

}  // namespace systoll
