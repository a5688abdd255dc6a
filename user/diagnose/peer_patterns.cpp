// Waits on a peer. To wait for a reply is a program's job, so each of these needs more than that.
#include <algorithm>

#include "diagnose/patterns.h"

namespace systoll {
namespace {

// Linux's least, and the tick by which its timer can be late at 250 Hz.
constexpr double kDelayedAckNs = 40 * kMillisecond;
constexpr double kTickNs = 4 * kMillisecond;

std::string remedy_for_peer(const TreeLeaf& wait, const Claim& claim,
                            const std::vector<double>& others_ns) {
    const double each_ns = claim.wait_ns / std::max(1.0, claim.waits);
    if (each_ns < kSlowNs) return "";
    if (wait.rule == RULE_CONNECTING && each_ns < kLargeShare * kSynTimeoutNs) return "";
    if (wait.rule == RULE_CONNECTING)
        return "A connection takes a second more for each SYN that is dropped. If the peer is up, "
               "raise its listen backlog";
    if (wait.rule == RULE_SOCKET_FULL && wait.object && wait.object->side == "listener")
        return "A client reads slowly or not at all, and that thread serves no other meanwhile. If "
               "others need it, send without blocking or with a timeout, and drop clients that "
               "fall behind";
    if (wait.rule == RULE_SOCKET_FULL)
        return "It reads more slowly than this program writes, or not at all, so look at it next, "
               "or send less";
    if (claim.waits >= kRepeatedOperations && each_ns >= kDelayedAckNs &&
        each_ns < kDelayedAckNs + kTickNs + kPromptNs)
        return "A delayed ACK takes that long, so first check that the peer sets TCP_NODELAY";
    const double usual_ns = others_ns.size() < 2 ? HUGE_VAL : std::ranges::max(others_ns);
    if (each_ns < kUnlikeRatio * usual_ns) return "";
    return fmt::format(
        "Its {} other peers take at most {}, so look at that one next, or take it out of use",
        others_ns.size(), format_time(usual_ns));
}

}  // namespace

Found find_nagle_stalls(const Scope& scope) {
    const Claim stalls = scope.pick([](const TreeLeaf& leaf) { return leaf.rule == RULE_NAGLE; });
    if (stalls.waits < kRepeatedDelays || !scope.matters(stalls)) return {};
    const std::string object = object_of(stalls);
    // If both ends are its own, the other waited through the same stalls.
    return Match{"nagle-stall",
                 stalls + scope.pick([&](const TreeLeaf& leaf) {
                     return leaf.rule == RULE_REPLY && leaf.name() == object;
                 }),
                 fmt::format("stalled {} times for {}{}: it wrote a message in pieces, and the "
                             "kernel held the last until a delayed ACK came",
                             format_count(stalls.waits), format_time(stalls.wait_ns / stalls.waits),
                             places_text(stalls)),
                 "Send each message with one write, or set TCP_NODELAY, which sends more packets",
                 object,
                 true};
}

Found find_slow_peer(const Scope& scope) {
    const auto is_for_peer = [](const TreeLeaf& leaf) { return leaf.is_held_by(CAUSE_NETWORK); };
    const std::string object = object_of(scope.pick(is_for_peer));
    const Claim waits = scope.pick(
        [&](const TreeLeaf& leaf) { return is_for_peer(leaf) && leaf.name() == object; });
    if (waits.empty()) return {};
    // A prompt peer may never be waited for, so its round trips say more than its waits.
    std::map<std::string_view, double> others;
    for (const TreeLeaf& leaf : scope.leaves) {
        if (leaf.rule == RULE_REPLY && leaf.name() != object)
            others[leaf.name()] = std::max(others[leaf.name()], leaf.each_ns());
    }
    for (const EndpointRow* row : scope.endpoints) {
        if (!row->serves() && row->key.name != object && row->sums.timed() > 0)
            others[row->key.name] = row->sums.times.percentile_ns(0.5).value_or(0);
    }
    std::vector<double> others_ns;
    others_ns.reserve(others.size());
    for (const auto& [name, ns] : others) others_ns.push_back(ns);
    const TreeLeaf& longest = waits.longest();
    const std::string remedy = remedy_for_peer(longest, waits, others_ns);
    Claim claim = waits;
    const std::string queue = add_queue_behind(scope, claim);
    if (remedy.empty() || !scope.matters(claim, kLargeShare)) return {};
    const WakerRow* waker = longest.wait->waker();
    const bool is_local =
        waker != nullptr && waker->waker.kind == WAKER_PROCESS && waker->waker.pid != 0;
    return Match{
        .id = "slow-peer",
        .claim = claim,
        .evidence = fmt::format("waited {} for {}{}{}, {} on average{}", format_time(waits.wait_ns),
                                rule_text(longest.rule), in_call(longest), places_text(waits),
                                format_time(waits.wait_ns / std::max(1.0, waits.waits)), queue),
        .remedy = (is_local ? fmt::format("It is {} ({}) on this host. ", printable(waker->comm()),
                                          waker->waker.pid)
                            : "") +
                  remedy + code_text(scope, waits),
        .object = object,
        .waits_for = is_local ? waker->program : scope.listener_at(object)};
}

// Many small round trips in turn: for each request that it serves, or as all that it does.
Found find_chatty_peer(const Scope& scope) {
    for (const EndpointRow* row : scope.endpoints) {
        const double trips = real(row->sums.count);
        const double each_ns = row->sums.times.percentile_ns(0.5).value_or(HUGE_VAL);
        const bool is_in_requests = scope.served() > 0 && trips >= kUnlikeRatio * scope.served();
        const bool is_all = scope.served() == 0 && row->sums.open.connections <= 1 &&
                            trips * each_ns <= scope.span_ns() &&
                            2 * scope.costs().active_ns() > scope.span_ns();
        if (row->serves() || trips < kRepeatedSetUps || each_ns >= kPromptNs ||
            !(is_in_requests || is_all))
            continue;
        UseTotal uses;
        const Claim claim = scope.pick([&](const TreeLeaf& leaf) {
            if (!leaf.object || leaf.name() != row->key.name || leaf.object->side != "peer")
                return false;
            if (leaf.use != nullptr) uses += *leaf.use;
            return leaf.rule == RULE_REPLY ||
                   (leaf.calls && (call_traits(leaf.call) & TRAIT_BYTES) != 0);
        });
        if (real(uses.written_bytes) >= kSmallIoBytes * trips || !scope.matters(claim, kLargeShare))
            continue;
        // A batch saves the trips, and not the peer's work.
        const auto peer =
            std::ranges::find(scope.all, scope.listener_at(row->key.name), &Scope::program);
        const Claim work = peer == scope.all.end() ? Claim() : peer->pick([](const TreeLeaf& leaf) {
            return leaf.branch == Branch::kOwnCode;
        });
        std::string remedy =
            work.ns() > kMostOfThem * claim.ns()
                ? fmt::format(
                      "Most of that is {} {}, so ask for less in all, with fewer and cheaper "
                      "queries; a batch alone will save little",
                      peer->program->text(), computing_text(*peer, work, work.ns()))
                : "Each reply is quick, so ask for more at a time: one query for all the rows, a "
                  "batch, or a pipeline";
        if (is_all && scope.cpu_ns() < kNotableShare * scope.span_ns() &&
            2 * work.ns() < claim.ns())
            remedy += "; or keep several in flight, with more connections";
        else if (is_all && work.ns() <= kMostOfThem * claim.ns())
            remedy += fmt::format(
                ". The replies average {}. If they say only that there is nothing yet, this is a "
                "poll with no pause, so subscribe or use a call that blocks",
                format_bytes(real(uses.read_bytes) / trips));
        // An event loop waits on behalf of the code that wrote.
        const std::string code = code_text(scope, scope.pick([&](const TreeLeaf& leaf) {
            return leaf.calls && leaf.name() == row->key.name && call_writes(leaf.call);
        }));
        return Match{
            .id = "chatty-peer",
            .claim = claim,
            .evidence = fmt::format("made {} round trips{}{}, of {} each", format_count(trips),
                                    places_text(claim),
                                    is_in_requests && claim.ns() <= kWasteRatio * scope.served_ns()
                                        ? fmt::format(", {:.0f} for each request that it served",
                                                      trips / scope.served())
                                        : " one after another",
                                    format_time(each_ns)),
            .remedy = remedy + (code.empty() ? code_text(scope, claim) : code),
            .object = row->key.name,
            .tab = "Requests"};
    }
    return {};
}

}  // namespace systoll
