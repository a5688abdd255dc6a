// The rules for waits on a peer.
#include <fmt/core.h>

#include <algorithm>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "diagnose/rules.h"

namespace systoll {
namespace {

// A round trip within a data centre takes less.
constexpr double kSlowReplyNs = 2 * kMillisecond;
constexpr double kDelayedAckNs = 40 * kMillisecond;

// Whether a traced program that ended the wait has a better account of it: a finding, or hard work.
bool is_explained_by_waker(const Ledger& ledger, const WaitRow& row) {
    const WakerRow* waker = row.waker();
    if (waker == nullptr || waker->program == nullptr) return false;
    const double least_ns = kLargeShare * std::min(real(row.wait_ns), ledger.span_ns());
    const bool is_own = waker->program == &ledger.program;
    return real(row.wait_ns) < kSlowReplyNs * real(row.count) ||
           (!is_own && row.rule != RULE_REPLY && waker->program->costs().cpu_ns >= least_ns) ||
           ledger.has_found(
               *waker->program,
               [&](const Finding& finding) {
                   return finding.cost_ns >= least_ns / 3 &&
                          (!is_own || finding.id == "nagle-stall");
               });
}

std::string remedy_for_peer(const WaitRow& row) {
    const double each_ns = real(row.wait_ns) / std::max(1.0, real(row.count));
    const WakerRow* waker = row.waker();
    const std::string who =
        waker != nullptr && waker->waker.kind == WAKER_PROCESS && waker->waker.pid != 0
            ? fmt::format("It is {} ({}) on this host. ", printable(waker->comm()),
                          waker->waker.pid)
            : "";
    if (row.rule == RULE_CONNECTING)
        return who +
               "A connection takes a second more for each SYN that is dropped. If the peer is up, "
               "raise its listen backlog";
    if (row.rule != RULE_REPLY)
        return who + "It reads more slowly than this program writes, so speed it up or send less";
    if (each_ns < kSlowReplyNs)
        return who +
               "Each reply is quick, so ask for more at a time: batch or pipeline the requests";
    return who +
           (each_ns >= kDelayedAckNs && each_ns < 1.25 * kDelayedAckNs
                ? "A delayed ACK takes that long, so first check that the peer sets TCP_NODELAY"
                : "Look at that peer next. Meanwhile cache its answers");
}

}  // namespace

void find_nagle_stalls(Ledger& ledger) {
    Claim claim;
    const Places places =
        ledger.take_waits(claim, [](const WaitRow& row) { return row.rule == RULE_NAGLE; });
    if (claim.wait_count < 3 || !ledger.matters(claim)) return;
    const double stalls = claim.wait_count;
    const double stalled_ns = claim.wait_ns;
    // If both ends are its own, the other waited through the same stalls.
    ledger.take_waits(claim, [&](const WaitRow& row) {
        return row.rule == RULE_REPLY && row.object && row.object->name == places.object();
    });
    Finding& finding = ledger.raise(
        "nagle-stall", claim, places,
        fmt::format("stalled {} times for {}{}: it wrote a message in pieces, and the kernel held "
                    "the last until a delayed ACK came",
                    format_count(stalls), format_time(stalled_ns / stalls), places.text()),
        "Send each message with one write, or set TCP_NODELAY, which sends more packets");
    ledger.expect_gain(finding, claim);
}

void find_slow_peers(Ledger& ledger) {
    Claim explained;
    ledger.take_waits(explained, [&](const WaitRow& row) {
        const bool is_for_child = row.rule == RULE_CHILD || row.rule == RULE_CHILD_REPLY;
        return is_for_child ||
               ((cause_of_rule(row.rule) == CAUSE_NETWORK || row.rule == RULE_PIPE_FULL) &&
                is_explained_by_waker(ledger, row));
    });
    ledger.settle(explained);
    const auto is_for_peer = [](const WaitRow& row) {
        return is_held_up(row.rule) && cause_of_rule(row.rule) == CAUSE_NETWORK &&
               row.call < CALL_COUNT;
    };
    Claim all;
    const std::string slowest = ledger.take_waits(all, is_for_peer).object();
    Claim claim;
    const Places places = ledger.take_waits(claim, [&](const WaitRow& row) {
        return is_for_peer(row) && (row.object ? row.object->name : "") == slowest;
    });
    if (claim.waits.empty()) return;
    const WaitRow& longest = *claim.waits.front();
    std::string evidence =
        fmt::format("waited {} for {} in {}{}, {} on average", format_time(claim.wait_ns),
                    rule_text(longest.rule), call_label(longest.call), places.text(),
                    time_text(ratio(1, longest.wait_ns, longest.count)));
    evidence += ledger.take_queue(claim);
    if (!ledger.matters(claim, kLargeShare)) return;
    ledger.settle(all);
    ledger.raise("slow-peer", claim, places, evidence, remedy_for_peer(longest));
}

}  // namespace systoll
