// Work that has stopped.
#include <algorithm>
#include <ranges>

#include "diagnose/patterns.h"

namespace systoll {
namespace {

constexpr std::size_t kPlacesNamed = 3;
constexpr const char* kRemedyForLock =
    "The lock is not being released. Look for a holder that waits for something else meanwhile, "
    "for two locks that are taken in opposite orders, for one that is taken twice, or for a path "
    "that forgets to release it";

// With no client, only a wait that always has work behind it. A file lock can be a standby's. An
// unknown wait counts only once most requests have stopped.
bool stops_work(Rule rule, bool has_clients, bool has_stopped) {
    if (rule == RULE_MUTEX || rule == RULE_PIPE_FULL || rule == RULE_KERNEL_LOCK) return true;
    return (has_clients && is_held_up(rule)) ||
           (has_stopped && (rule == RULE_OLD_CHILD || rule == RULE_PIPE || rule == RULE_SOCKET));
}

// Some runtimes wait for a lock in short spells, and the threads of a program that has ended are no
// longer there.
bool was_never_released(const Scope& scope, const TreeLeaf& leaf) {
    if (leaf.rule != RULE_MUTEX || leaf.ns < kHungNs) return false;
    const std::vector<WakerRow>& wakers = leaf.wait->wakers;
    if (scope.program->sum->exited && wakers.empty() && leaf.each_ns() >= kHungNs) return true;
    return wakers.size() == 1 && wakers[0].waker.kind == WAKER_INTERRUPT &&
           kUnlikeRatio * leaf.each_ns() >= kHungNs;
}

std::string remedy_for_hang(const Scope& scope, Rule rule) {
    if (rule == RULE_STOPPED) return kRemedyForStop;
    if (rule == RULE_PIPE_FULL)
        return "Nothing is reading that pipe. Drain it before waiting for this process, or send "
               "the output to a file";
    if (rule == RULE_DELAY)
        return "That code sleeps with a request in hand. Shorten the sleep, or do that work apart "
               "from the requests";
    if (rule == RULE_FILE_LOCK) return "lslocks names the holder";
    if (cause_of_rule(rule) == CAUSE_NETWORK)
        return "That peer is not answering, so look at it next; and give the call a timeout";
    if (rule == RULE_IN_REQUEST || rule == RULE_SIGNAL_TURN)
        return "They have requests in hand, and wait for something that does not come: a "
               "connection that was not given back to a pool, a lock in an open transaction, or a "
               "wake-up that was never sent. That code shows which; a timeout would fail them "
               "sooner";
    if (rule != RULE_MUTEX) return "Look at what they wait for; and give the call a timeout";
    const std::vector<StuckRow> others = stuck_in(scope, [](Rule each) {
        return !is_idle(each) && each != RULE_MUTEX && each != RULE_FUTEX;
    });
    if (!others.empty())
        return "The holder may be stuck too: " + stuck_text(std::span(others).first(1));
    if (scope.cpu_ns() < kLeastWaitOfSpan * scope.span_ns() ||
        stuck_in(scope, [](Rule each) { return each == RULE_MUTEX; }).size() > 1)
        return kRemedyForLock;
    std::vector<std::string> places;
    const Claim rest = scope.pick([](const TreeLeaf& leaf) {
        return leaf.rule != RULE_MUTEX && leaf.rule != RULE_RUN_QUEUE &&
               (!leaf.is_wait() || leaf.count >= kRepeatedOperations);
    });
    for (const CodeRow& row : code_rows(scope, rest) | std::views::take(kPlacesNamed)) {
        if (row.layer >= Layer::kPackage) places.push_back("in " + printable(row.in_context));
    }
    if (places.empty()) return kRemedyForLock;
    return fmt::format(
        "Other threads are still at work, {}. If one of those holds the lock through a long job, "
        "or they hold it in turns as readers, have them let go sooner; otherwise look for a path "
        "that takes it twice or never releases it",
        list_text(places));
}

// Threads that have been blocked in a read from one client for as long as others have waited.
std::vector<StuckRow> silent_clients(const Scope& scope, const EndpointRow& clients) {
    std::vector<StuckRow> rows = stuck_in(scope, [](Rule rule) { return rule == RULE_REQUEST; });
    std::erase_if(rows, [&](const StuckRow& row) {
        const std::uint8_t kind = wait_class_of(row.call);
        return (kind != CLASS_READ && kind != CLASS_RECEIVE) || !row.object ||
               row.object->name != clients.key.name ||
               real(row.age_ns) + kShortestTroubleNs < real(clients.sums.open.oldest_ns) ||
               clients.sums.count > 0;
    });
    return rows;
}

// For a server whose requests have stopped.
Found find_with_no_stuck_thread(const Scope& scope, const EndpointRow& clients) {
    const EndpointRow* peer = scope.oldest_unanswered(false);
    const OpenSockets& open = clients.sums.open;
    Match match{"hung", {}, "", ""};
    if (peer != nullptr && scope.listener_at(peer->key.name) != scope.whole) {
        match.claim = scope.pick([&](const TreeLeaf& leaf) {
            return leaf.name() == peer->key.name && is_held_up(leaf.rule);
        });
        match.evidence = fmt::format(
            "it has waited {} for {} on {}", time_text(peer->sums.open.oldest_ns),
            plural(peer->sums.open.unanswered, "reply", "replies"), short_name(peer->label()));
        match.remedy =
            "Unless those are long polls, that peer is not answering, so look at it next";
        match.object = peer->key.name;
    } else if (scope.cpu_ns() >= kMostOfThem * scope.span_ns()) {
        match.claim =
            scope.pick([](const TreeLeaf& leaf) { return leaf.branch == Branch::kOwnCode; });
        // Long jobs that do end are no hang. One that has no time began before the trace.
        const bool ends_long_jobs =
            clients.sums.count > 0 &&
            2 * clients.sums.times.percentile_ns(0.99).value_or(HUGE_VAL) > real(open.oldest_ns);
        if (ends_long_jobs || 2 * match.claim.ns() < scope.cpu_ns()) return {};
        match.evidence = "it only computes";
        match.remedy = "Look for a loop that does not end, or an input that makes it very slow" +
                       code_text(scope, match.claim);
    } else if (locked_among(scope.goroutines) > std::max<std::uint64_t>(1, open.unanswered / 2)) {
        match.evidence = goroutines_text(scope);
        match.remedy = kRemedyForLock;
    } else if (const std::vector<StuckRow> reading = silent_clients(scope, clients);
               !reading.empty()) {
        match.evidence =
            stuck_text(reading) + ", on a connection that has sent nothing all that time";
        match.remedy =
            "Each silent client keeps a thread from the others. Give those reads a timeout, or "
            "turn keep-alive off, or poll the connections together";
    } else if (real(open.waiting) >= kMostOfThem * real(open.unanswered) &&
               open.connections > open.unanswered - open.waiting &&
               scope.costs().active_ns() < kFairShare * scope.span_ns()) {
        match.evidence =
            fmt::format("it leaves {} waiting to be accepted, while it keeps {} open",
                        plural(open.waiting, "connection"),
                        plural(open.connections - (open.unanswered - open.waiting), "idle one"));
        match.remedy =
            "If each idle client keeps a worker, turn keep-alive off or shorten its timeout; "
            "otherwise raise its limit on workers or connections";
    } else if (open.waiting > 0 && clients.sums.count == 0) {
        const std::string others =
            stuck_text(stuck_in(scope, [](Rule rule) { return rule != RULE_PARKED; }));
        match.evidence = "it accepts no connections" + (others.empty() ? "" : "; " + others);
        match.remedy = "Look for a thread that has died, or that no longer polls the listener";
    } else if (scope.served() == 0 && scope.cpu_ns() < kFairShare * scope.span_ns() &&
               std::max(scope.successes("accept*"), real(clients.sums.abandoned.count)) >=
                   kRepeatedDelays) {
        match.evidence = "clients keep coming, and it answers none, though its threads are free";
        if (!scope.goroutines.empty()) match.evidence += ": " + goroutines_text(scope);
        match.remedy =
            "Unless those are long polls, its tasks or goroutines wait for something within the "
            "program, such as a lock, a channel, a promise or each other. The runtime's own dump "
            "of them shows what";
    } else {
        return {};
    }
    return match;
}

// A traced client that waits without end has a fault of its own.
std::string waiting_client_text(const Scope& scope) {
    for (const Scope& other : scope.all) {
        const EndpointRow* peer = other.oldest_unanswered(false);
        if (other.whole != scope.whole && peer != nullptr &&
            other.listener_at(peer->key.name) == scope.whole)
            return fmt::format(". {} is waiting for it, and may lack a timeout{}",
                               other.program->text(),
                               other.goroutines.empty() ? "" : ": " + goroutines_text(other));
    }
    return "";
}

}  // namespace

Found find_hang(const Scope& scope) {
    const EndpointRow* clients = scope.oldest_unanswered(true);
    const OpenSockets open = clients != nullptr ? clients->sums.open : OpenSockets{};
    // A long poll is unanswered too, but beside it the other requests go on.
    const bool has_stopped = clients != nullptr && real(open.unanswered) * scope.span_ns() >
                                                       real(clients->sums.count) * kHungNs;
    const bool is_pool = clients == nullptr && pool_waits_at_mutex(scope);
    const auto picks = [&](Rule rule) {
        return stops_work(rule, clients != nullptr, has_stopped) &&
               !(is_pool && rule == RULE_MUTEX);
    };
    const std::vector<StuckRow> stuck = stuck_in(scope, picks);
    Match match{"hung", scope.pick([&](const TreeLeaf& leaf) {
                    return std::ranges::any_of(stuck, [&](const StuckRow& row) {
                        return row.rule == leaf.rule && row.call == leaf.call;
                    });
                }),
                stuck_text(stuck), ""};
    const Claim retried = scope.pick(
        [&](const TreeLeaf& leaf) { return !is_pool && was_never_released(scope, leaf); });
    if (!stuck.empty()) {
        match.remedy = remedy_for_hang(scope, stuck[0].rule);
        match.object = named(stuck[0].object) ? stuck[0].object->name : "";
    } else if (!retried.empty()) {
        match.claim = retried;
        std::vector<std::string> code;
        for (const CodeRow& row : code_rows(scope, retried) | std::views::take(kPlacesNamed))
            code.push_back(printable(row.in_context));
        match.evidence =
            fmt::format("{} waited all along for a mutex{}{}",
                        plural(scaled(1, std::max(1.0, retried.ns() / scope.span_ns())), "thread"),
                        code.empty() ? "" : ", from ", list_text(code));
        match.remedy = remedy_for_hang(scope, RULE_MUTEX);
    } else if (Found other = has_stopped ? find_with_no_stuck_thread(scope, *clients) : Found()) {
        match = *std::move(other);
    } else {
        return {};
    }
    match.evidence = "is stuck: " + match.evidence;
    match.waits_for = scope.listener_at(match.object);
    if (clients == nullptr) return match;
    match.evidence += fmt::format(
        ". On {}, {} unanswered, the oldest for {}", short_name(clients->label()),
        plural(open.unanswered, "request is", "requests are"), time_text(open.oldest_ns));
    match.remedy += waiting_client_text(scope);
    if (match.object.empty()) match.object = clients->key.name;
    match.clients_ns = real(open.unanswered) * std::min(scope.span_ns(), real(open.oldest_ns));
    return match;
}

}  // namespace systoll
