#include "compare/changed_code.h"

#include <unordered_map>

#include "diagnose/thresholds.h"

namespace systoll {
namespace {

// With all that it calls.
struct FunctionTime {
    double before_ns = 0;
    double ns = 0;
    double own_ns = 0;  // as the innermost of the program's functions
    double samples = 0;
    const CodeLeaf* heaviest = nullptr;
    std::size_t depth = 0;  // in that
    const CodeLeaf* counted = nullptr;
};

using FunctionTimes = std::unordered_map<std::uint64_t, FunctionTime>;

// Visits each named function of the stack's highest layer once, from the innermost.
void for_each_function(const CodeLeaf& leaf, FunctionTimes& times, const auto& visit) {
    const std::vector<FrameRef>& frames = leaf.stack->frames;
    const std::size_t code = leaf.stack->code();
    for (std::size_t depth = code + 1; depth-- > 0;) {
        const StackFrame& frame = *frames[depth];
        if (frame.layer != frames[code]->layer || frame.layer <= Layer::kCLibrary ||
            frame.address != 0 || frame.function == kUnnamed)
            continue;
        // A release's files may be in a folder of its own.
        FunctionTime& time = times[std::hash<std::string>{}(frame.function)];
        if (std::exchange(time.counted, &leaf) != &leaf) visit(time, depth, depth == code);
    }
}

}  // namespace

// A caller grows by as much as the function that it calls, but by a smaller factor.
std::string code_that_grew(std::span<const CodeLeaf* const> smaller, double scale,
                           std::span<const CodeLeaf* const> larger) {
    FunctionTimes times;
    FunctionTime all;
    for (const CodeLeaf* leaf : smaller) {
        const double ns = leaf->samples > 0 ? scale * real(leaf->ns) : 0;
        all.before_ns += ns;
        for_each_function(*leaf, times,
                          [&](FunctionTime& time, std::size_t, bool) { time.before_ns += ns; });
    }
    for (const CodeLeaf* leaf : larger) {
        all.ns += leaf->samples > 0 ? real(leaf->ns) : 0;
        for_each_function(*leaf, times, [&](FunctionTime& time, std::size_t depth, bool is_own) {
            time.ns += real(leaf->ns);
            time.own_ns += is_own ? real(leaf->ns) : 0;
            time.samples += real(leaf->samples);
            if (time.heaviest == nullptr || leaf->ns > time.heaviest->ns)
                std::tie(time.heaviest, time.depth) = std::pair(leaf, depth);
        });
    }
    const auto rank_of = [](const FunctionTime& time) {
        return std::pair(-time.before_ns / time.ns, time.depth);
    };
    const FunctionTime* best = nullptr;
    for (const auto& [function, time] : times) {
        if (time.samples < kRepeatedDelays || time.ns <= time.before_ns ||
            2 * (time.ns - time.before_ns) < all.ns - all.before_ns)
            continue;
        const bool stands_out = time.before_ns * all.ns <= kMostOfThem * all.before_ns * time.ns;
        if ((stands_out || 2 * time.own_ns > time.ns) &&
            (best == nullptr || rank_of(time) > rank_of(*best)))
            best = &time;
    }
    if (best == nullptr) return "";
    const std::span callers = std::span(best->heaviest->stack->frames).first(best->depth + 1);
    return make_stack({callers.begin(), callers.end()})->code_text();
}

}  // namespace systoll
