// What the turns of a trial show. No I/O.
//
// The interval is Student's, over the differences within each round, so slow changes of load
// cancel. A queue can carry work from one turn into the next, which would hide the effect. If turns
// that follow the same dose differ from those that follow another, only the first kind are used,
// and the report says so. For a queue that is longer than a turn, raise `--turn`.
//
// The probe is attached in every turn, so the time that it takes cancels. But it makes each call
// dearer to begin with, so the same delay is a smaller share. PROBED is the figure as measured.
// SLOWER takes the probe's cost out, supposing that it slows the program as the delay does.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/figure.h"

namespace systoll {

constexpr std::uint64_t kFewestRounds = 8;
// A trial that had too little for a figure is told to run this many times as long as just enough.
constexpr std::uint64_t kSpare = 2;

// All but the first two are for each second.
struct Turn {
    double seconds = 0;
    bool follows_its_like = false;  // the turn before had the same dose
    double progress = 0;
    double steps = 0;
    double calls = 0;
    double lookups = 0;
    double cpu_ns = 0;
};

// One turn of each dose, taken in random order. The first has no delay.
using Round = std::vector<Turn>;

// The change in time for each unit of progress, as a fraction, with its 95% interval.
struct Slowdown {
    double value = 0;
    double low = 0;
    double high = 0;
};

struct Effect {
    Turn without;  // the mean turn
    Turn with;
    // Absent if there was too little progress.
    std::optional<Slowdown> measured;
    bool carries_over = false;  // so only turns that follow their like are used
    // How many times as many rounds it would take, for any figure or for a close one. With no round
    // at all, it is how many.
    double longer = 1;
};

Effect effect_of(const std::vector<Round>& rounds, std::size_t dose);

// As it would be had the probes cost nothing. Both costs are for each call.
Slowdown without_probes(const Slowdown& measured, double added_ns, double standing_ns);

// The least share of all progress that the delays can have cost so far.
double least_loss(const std::vector<Round>& rounds);

struct DosePoint {
    double added_ns;
    Slowdown slowdown;
};

// The slowdown for each ns, of a line through the origin. Absent if the points are not on one.
std::optional<Slowdown> slope_of(const std::vector<DosePoint>& points);

}  // namespace systoll
