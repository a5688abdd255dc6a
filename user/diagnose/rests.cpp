// What a program does while it is not active, where that may be why it is slow.
#include <algorithm>
#include <ranges>

#include "diagnose/branches.h"
#include "diagnose/patterns.h"

namespace systoll {
namespace {

constexpr std::size_t kRelativesNamed = 2;
constexpr std::size_t kSleepsNamed = 2;

std::vector<std::string> quiet_addresses(const Scope& scope, std::string_view side) {
    std::vector<std::string> names;
    for (const EndpointKey* key : scope.quiet_sockets) {
        if (key->side == side) names.push_back(short_name(key->name));
    }
    return names;
}

bool is_server(const Scope& scope) {
    return std::ranges::any_of(scope.endpoints, &EndpointRow::serves) ||
           !quiet_addresses(scope, "listener").empty();
}

std::string quiet_sockets_text(const Scope& scope) {
    std::vector<std::string> names = quiet_addresses(scope, "listener");
    const bool listens = !names.empty();
    if (!listens && scope.costs().active_ns() < kLeastWaitOfSpan * scope.span_ns())
        names = quiet_addresses(scope, "peer");
    if (names.empty()) return "";
    const bool is_local = std::ranges::all_of(names, is_loopback);
    if (names.size() > kAddressesNamed) {
        names.resize(kAddressesNamed);
        names.emplace_back("more");
    }
    return listens
               ? fmt::format(" It listens on {}{}, and no request came there.", list_text(names),
                             is_local ? ", which other hosts cannot reach" : "")
               : fmt::format(
                     " It has idle connections open to {}, which can keep a program from ending "
                     "once its work is done.",
                     list_text(names));
}

// No waker links a wait that has not ended to its cause. But a child that hangs as it starts has
// been asleep for as long as its parent.
std::string relatives_text(const Scope& scope, const StuckRow& own) {
    const auto is_for_process = [](Rule rule) {
        return cause_of_rule(rule) == CAUSE_PROCESS && !is_idle(rule);
    };
    std::vector<const ProgramRow*> named{scope.program};
    std::string text;
    std::string vague;  // which says little, so it serves only if there is no other
    for (const StuckRow& row : scope.interval->of<WaitReport>()->stuck) {
        if (std::abs(real(row.age_ns) - real(own.age_ns)) > 2 * kShortestTroubleNs ||
            row.program->sum->cgroup != scope.program->sum->cgroup ||
            row.program->costs().cpu_ns >= kLeastCpuOfSpan * scope.span_ns() ||
            !(is_for_process(own.rule) || is_for_process(row.rule)) ||
            named.size() > kRelativesNamed || std::ranges::count(named, row.program) > 0)
            continue;
        const auto other = std::ranges::find(scope.all, row.program, &Scope::program);
        const bool has_goroutines = other != scope.all.end() && !other->goroutines.empty();
        const std::string asleep =
            fmt::format(" {} has been asleep just as long", row.program->text());
        if (!has_goroutines && is_idle(row.rule) && row.code.empty()) {
            vague = asleep + ", so look at that next.";
            continue;
        }
        named.push_back(row.program);
        text += has_goroutines
                    ? fmt::format("{}: {}.", asleep, goroutines_text(*other))
                    : fmt::format("{}, waiting for {}{}.", asleep, rule_text(row.rule),
                                  row.code.empty() ? "" : ", from " + printable(row.code));
    }
    return text.empty() ? vague : text;
}

// Where the threads of a program that does nothing have been waiting.
std::string standstill_text(const Scope& scope) {
    std::vector<StuckRow> stuck = stuck_in(scope, [](Rule rule) {
        return !is_idle(rule) || rule == RULE_JOIN || rule == RULE_PARKED;
    });
    // A server's main thread waits for the others to end.
    const bool listens = is_server(scope);
    std::erase_if(stuck, [&](const StuckRow& row) {
        return row.rule == RULE_PARKED ? row.code.empty() : row.rule == RULE_JOIN && listens;
    });
    std::ranges::sort(stuck, std::greater{}, [](const StuckRow& row) {
        return std::tuple(!is_idle(row.rule), row.rule != RULE_JOIN, row.threads, row.age_ns);
    });
    if (stuck.empty() ||
        scope.cpu_ns() >=
            (is_held_up(stuck[0].rule) ? kLeastWaitOfSpan : kLeastCpuOfSpan) * scope.span_ns())
        return "";
    const Rule rule = stuck[0].rule;
    // Then it may be a server with no clients, whose helpers have nothing to do.
    const bool polls = std::ranges::any_of(scope.leaves, [](const TreeLeaf& leaf) {
        return leaf.is_wait() && wait_class_of(leaf.call) == CLASS_EVENT_LOOP;
    });
    const char* hint =
        rule == RULE_PIPE    ? " It goes on when whoever has the pipe's other end writes or closes "
                               "it; lsof shows who."
        : rule == RULE_REPLY ? " Unless that is a long poll, the call needs a timeout."
        : rule == RULE_PARKED && scope.endpoints.empty() && !polls && !listens
            ? " If it should be busy, they wait for each other, or for a wake-up that was lost."
            : "";
    return fmt::format(" {}.{}{}", stuck_text(stuck), hint, relatives_text(scope, stuck[0]));
}

// A thread that sleeps again and again in the program's own code may be polling, backing off or
// holding work back. An event loop's timeout is no such sleep, and nor is that of a wait for
// clients, or for threads that are busy.
std::string sleeps_text(const Scope& scope) {
    const bool is_busy = scope.cpu_ns() >= kMostOfThem * scope.span_ns();
    const bool listens = is_server(scope);
    const Claim sleeps = scope.pick([&](const TreeLeaf& leaf) {
        const std::uint8_t kind = wait_class_of(leaf.call);
        return leaf.rule == RULE_TIMER && kind != CLASS_EVENT_LOOP &&
               !(is_busy && is_futex(kind) != 0) && !(listens && is_poll(kind) != 0);
    });
    if (sleeps.waits < kRepeatedDelays) return "";
    const std::vector<CodeRow> rows = code_rows(scope, sleeps);
    double samples = 0;
    for (const CodeRow& row : rows) samples += real(row.samples);
    std::vector<std::string> parts;
    const double request_ns = scope.program->request_p99_ns.value_or(HUGE_VAL);
    for (const CodeRow& row : rows) {
        // One long sleep is sampled once a second.
        if (row.layer < Layer::kPackage || real(row.ns) < kLargeShare * scope.span_ns() ||
            real(row.samples) < std::max(kRepeatedDelays, real(row.ns) / (kMostOfThem * kSecond)) ||
            parts.size() >= kSleepsNamed)
            continue;
        // Its own count is known if it has all the time, or if nearly every sleep was sampled.
        const double count = real(row.ns) > (1 - kSmallShare) * sleeps.ns() ? sleeps.ended()
                             : samples >= kMostOfThem * sleeps.waits        ? real(row.samples)
                                                                            : 0;
        // A busy server's requests cannot be waiting for a sleep that is far longer than they are.
        if (2 * scope.cpu_ns() > scope.span_ns() &&
            real(row.ns) > kUnlikeRatio * request_ns * (count > 0 ? count : sleeps.waits))
            continue;
        parts.push_back(fmt::format(
            "{}{}, from {}", load_text(scope, real(row.ns)),
            count > 0 ? fmt::format(", for about {} at a time", format_time(real(row.ns) / count))
                      : "",
            printable(row.in_context)));
    }
    return parts.empty() ? ""
                         : fmt::format(
                               " It also had threads asleep on timers of its own, as in a poll, a "
                               "back-off or a throttle: {}.",
                               join(parts, "; and "));
}

std::string timer_text(const Scope& scope, double active_ns) {
    const Claim timers = scope.pick([](const TreeLeaf& leaf) { return leaf.rule == RULE_TIMER; });
    if (timers.waits * kSlowNs <= scope.span_ns() || 2 * active_ns >= scope.span_ns() ||
        timers.waits <= kCallsForAMessage * fruitful_calls(scope) ||
        2 * timers.waits <= scope.usage(USAGE_VOLUNTARY_SWITCHES))
        return "";
    return fmt::format(" A timer woke it {} times a second, every {}, with next to no I/O{}.",
                       format_count(std::round(timers.waits * kSecond / scope.span_ns())),
                       format_time(timers.longest().each_ns()),
                       wait_class_of(timers.longest().call) == CLASS_EVENT_LOOP
                           ? "; look for a short interval or timeout"
                           : "");
}

// Its longest wait of any other kind, unless that is for work.
std::string longest_rest_text(const Scope& scope, double active_ns) {
    const std::vector<Claim> rests = branches_of(scope, [&](const TreeLeaf& leaf) {
        if (scope.served() > 0) return leaf.branch == Branch::kUnknown && leaf.object != nullptr;
        if (active_ns < kLeastCpuOfSpan * scope.span_ns())
            return leaf.is_wait() && (!is_idle(leaf.rule) || !scope.oldest_unanswered(false));
        return leaf.branch == Branch::kUnknown ||
               (leaf.rule == RULE_TIMER && wait_class_of(leaf.call) == CLASS_SLEEP);
    });
    if (rests.empty() || rests[0].ns() < std::max(active_ns, kLargeShare * scope.span_ns()) ||
        (rests[0].longest().rule == RULE_TIMER && 2 * active_ns > scope.span_ns()))
        return "";
    return fmt::format(" Otherwise it was {}; that went on {}.", branch_text(scope, rests[0], 1),
                       load_text(scope, rests[0].ns()));
}

// Tasks wait without a thread, so a deadlock among them looks like a server with no clients. Among
// many idle programs it is most likely that.
std::string still_loop_text(const Scope& scope) {
    if (!scope.is_idle || !scope.interval->of<RequestReport>() ||
        scope.all.size() > 1 + kRelativesNamed || scope.costs().sum(SUM_COUNT) > 0)
        return "";
    const std::vector<StuckRow> loops =
        stuck_in(scope, [](Rule rule) { return rule == RULE_EVENTS; });
    if (loops.empty()) return "";
    return fmt::format(
        " No timer or event has woken its event loop for {}, and it has no request or reply "
        "outstanding. If it has work of its own, its tasks await each other, or a promise or "
        "callback that is never settled.",
        time_text(loops[0].age_ns));
}

}  // namespace

std::string rest_text(const Scope& scope, double active_ns) {
    std::string text = sleeps_text(scope);
    if (text.empty()) text = timer_text(scope, active_ns);
    const std::string standstill = standstill_text(scope);
    // A parked worker says nothing of a thread that is in one long sleep.
    if (text.empty() && !standstill.empty() && scope.served() == 0) {
        const Claim naps = scope.pick([](const TreeLeaf& leaf) {
            return leaf.rule == RULE_TIMER && wait_class_of(leaf.call) == CLASS_SLEEP;
        });
        if (2 * naps.ns() > scope.span_ns()) text = " It was " + branch_text(scope, naps, 1) + '.';
    }
    text += standstill;
    if (!scope.goroutines.empty() && active_ns < kLeastWaitOfSpan * scope.span_ns())
        text += fmt::format(" At the last look, {}.", goroutines_text(scope));
    const std::string loop = still_loop_text(scope);
    if (text.empty() && loop.empty()) text = longest_rest_text(scope, active_ns);
    return text + quiet_sockets_text(scope) + loop;
}

}  // namespace systoll
