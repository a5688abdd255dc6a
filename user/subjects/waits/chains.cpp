#include "subjects/waits/chains.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "base/text.h"

namespace systoll {
namespace {

constexpr std::size_t kMostChains = 20;
constexpr std::size_t kLongestChain = 6;
// A step is taken only to what can explain this much of the first wait, for each of its waiters.
constexpr double kLeastShare = 0.25;

// The program that ended most of the row's time, if that is not the row's own.
const WakerRow* other_waker_of(const WaitRow& row) {
    const WakerRow* waker = row.waker();
    // Whoever ends a stop was not being waited for.
    const bool is_other = waker != nullptr && row.rule != RULE_STOPPED &&
                          waker->waker.kind == WAKER_PROCESS && waker->program != row.program &&
                          2 * waker->wait_ns >= row.wait_ns - row.unfinished_ns;
    return is_other ? waker : nullptr;
}

class Follower {
public:
    explicit Follower(const WaitReport& report) {
        for (const WaitRow& row : report.rows) {
            // A sleep is idle to the sleeper, but can be why another waits. An event loop's cannot.
            if (is_held_up(row.rule) ||
                (row.call < CALL_COUNT && call_class(row.call) == CLASS_SLEEP))
                delays_[row.program].push_back(&row);
        }
    }

    [[nodiscard]] Chain follow(const WaitRow& first) const {
        Chain chain{{&first}};
        // Many threads can wait behind one, so they count as no more than one that always waits.
        const double least_ns =
            kLeastShare * std::min(real(first.wait_ns), 1e9 * first.program->costs().seconds);
        while (chain.steps.size() < kLongestChain && is_held_up(chain.steps.back()->rule)) {
            const WakerRow* waker = other_waker_of(*chain.steps.back());
            if (waker == nullptr || waker->program == nullptr ||
                std::ranges::count(chain.steps, waker->program, &WaitRow::program) > 0)
                break;
            const WaitRow* next = longest_delay(*waker->program, *chain.steps.back(), least_ns);
            const double cpu_ns = waker->program->costs().cpu_ns.value_or(0);
            if (cpu_ns >= least_ns &&
                (next == nullptr || !is_held_up(next->rule) || cpu_ns > real(next->wait_ns))) {
                chain.computing = waker->program;
                break;
            }
            if (next == nullptr) break;
            chain.steps.push_back(next);
        }
        return chain;
    }

private:
    // Sleeps come last. They count only if they are about as long as the wait, or any program's
    // housekeeping would be blamed.
    [[nodiscard]] const WaitRow* longest_delay(const ProgramRow& program, const WaitRow& behind,
                                               double least_ns) const {
        const auto found = delays_.find(&program);
        if (found == delays_.end()) return nullptr;
        const auto row = std::ranges::find_if(found->second, [&](const WaitRow* each) {
            const bool is_in_step = each->wait_ns <= behind.wait_ns + behind.wait_ns / 4 &&
                                    2 * each->count >= behind.count;
            return real(each->wait_ns) >= least_ns && (is_held_up(each->rule) || is_in_step);
        });
        return row != found->second.end() ? *row : nullptr;
    }

    std::unordered_map<const ProgramRow*, std::vector<const WaitRow*>> delays_;
};

}  // namespace

std::string Chain::text() const {
    std::string text = steps.front()->program->name;
    for (const WaitRow* step : steps) {
        const WakerRow* waker = is_held_up(step->rule) ? other_waker_of(*step) : nullptr;
        // The kernel's threads end I/O, but are not what it waits for.
        const bool names_waker = waker != nullptr && cause_of_rule(step->rule) != CAUSE_DISK;
        const std::string place = step->place();
        text += fmt::format("{} waited {} for {}{}", step == steps.front() ? "" : ", which",
                            time_text(step->wait_ns),
                            names_waker ? waker->label() : std::string(rule_text(step->rule)),
                            place.empty() ? "" : " (" + place + ')');
    }
    if (computing != nullptr)
        text += fmt::format(", which was on a CPU for {}", time_text(computing->costs().cpu_ns));
    return text;
}

std::vector<Chain> chains_of(const WaitReport& report) {
    const Follower follower(report);
    std::vector<Chain> chains;
    for (const WaitRow& row : report.rows) {
        if (!is_held_up(row.rule) || chains.size() == kMostChains) break;
        if (other_waker_of(row) == nullptr) continue;
        Chain chain = follower.follow(row);
        if (chain.steps.size() > 1 || chain.computing != nullptr)
            chains.push_back(std::move(chain));
    }
    return chains;
}

}  // namespace systoll
