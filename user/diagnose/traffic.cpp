// What a program's sockets and files carry, where that may be why it is slow.
#include <algorithm>
#include <ranges>

#include "diagnose/patterns.h"

namespace systoll {
namespace {

std::string open_sockets_text(const Scope& scope) {
    std::string text;
    for (const EndpointRow* row : scope.endpoints | std::views::take(kAddressesNamed)) {
        const OpenSockets& open = row->sums.open;
        const bool is_overdue = real(open.oldest_ns) >= kHungNs;
        if (is_overdue && row->serves())
            text += fmt::format(" On {}, {} waiting, the oldest for {}.", short_name(row->label()),
                                plural(open.unanswered, "request is", "requests are"),
                                time_text(open.oldest_ns));
        else if (is_overdue)
            text += fmt::format(
                " On {}, it has awaited {} for up to {}. Unless that is a long poll, whatever "
                "depends on it has stopped, and the call needs a timeout.",
                short_name(row->label()), plural(open.unanswered, "reply", "replies"),
                time_text(open.oldest_ns));
        const double in_flight = real(row->sums.times.sums[SUM_SPENT_NS]) / scope.span_ns();
        if (scope.served() == 0 && real(row->sums.timed()) >= kRepeatedOperations &&
            in_flight >= kMostOfThem && in_flight <= 1 + kSmallShare &&
            2 * scope.cpu_ns() < scope.span_ns())
            text += fmt::format(
                " On {}, it has one round trip in flight at a time, so their latency sets its "
                "pace; fewer of them, or more at once, would be quicker.",
                short_name(row->label()));
        if (open.zero_windows > 0)
            text += fmt::format(
                " On {}, {} full, so one end is not keeping up with the other.",
                short_name(row->label()),
                plural(open.zero_windows, "connection's buffer is", "connections' buffers are"));
    }
    return text;
}

// Its round trips may be far shorter than its waits for that peer.
std::string after_reply_text(const Scope& scope) {
    for (const EndpointRow* row : scope.endpoints | std::views::take(kAddressesNamed)) {
        const Claim waits = scope.pick([&](const TreeLeaf& leaf) {
            return (leaf.rule == RULE_REPLY || leaf.rule == RULE_SOCKET) &&
                   leaf.name() == row->key.name;
        });
        const double reply_ns = real(row->sums.times.max_ns);
        // Waits that are longer than its requests are a subscription's.
        if (waits.ns() * scope.served() > scope.served_ns() * waits.waits) continue;
        if (row->sums.timed() > 0 && row->sums.open.unanswered == 0 &&
            waits.ns() >= std::max(kLargeShare * scope.span_ns(), scope.cpu_ns()) &&
            waits.ns() > kUnlikeRatio * reply_ns * real(row->sums.count))
            return fmt::format(
                " On {}, replies come within {}, so it waits for more after a reply. Either the "
                "peer sends the rest late, or the program has missed the reply's end.",
                short_name(row->label()), format_time(reply_ns));
    }
    return "";
}

// A write that does not block has no wait to show for it.
std::string refused_writes_text(const Scope& scope) {
    for (const TreeLeaf& leaf : scope.leaves) {
        if (leaf.use == nullptr || !is_socket(leaf.object) || !call_writes(leaf.call)) continue;
        const double refused =
            std::min(real(leaf.use->sums[USE_ERRORS]), empty_calls(leaf.call, *leaf.calls));
        if (refused >= std::max(kRepeatedSetUps, real(leaf.use->calls()) / 2))
            return fmt::format(
                " {} of its writes on {} found the buffer full, so a peer there reads too slowly, "
                "and whatever is queued behind them waits.",
                format_count(refused), short_name(leaf.object->label()));
    }
    return "";
}

// A transfer that a window limits has a burst of about that size for each round trip.
std::string bursts_text(const Scope& scope) {
    if (scope.costs().active_ns() >= kFairShare * scope.span_ns()) return "";
    for (const TreeLeaf& wait : scope.leaves) {
        if (wait.wait == nullptr || !is_socket(wait.object) || wait.count < kRepeatedOperations ||
            wait.each_ns() < kPromptNs || wait.ns < kMostOfThem * scope.span_ns())
            continue;
        // No burst has ended the wait that still goes on.
        const double bursts = std::max(1.0, wait.count - real(wait.wait->unfinished));
        for (const ObjectRow* row : scope.objects) {
            const double each_bytes = real(row->total.read_bytes) / bursts;
            if (row->name() == wait.name() && each_bytes >= kLargeIoBytes / kWasteRatio &&
                row->total.read_bytes > row->total.written_bytes)
                return fmt::format(
                    " Data came on {} in bursts of about {}, {} apart, and it was idle between "
                    "them. If that is one transfer, the sender is slow, or a flow-control window "
                    "or buffer of that size lets one burst through for each round trip.",
                    short_name(row->label()), format_bytes(each_bytes),
                    format_time(scope.span_ns() / bursts));
        }
    }
    return "";
}

// The input of a job that computes says what it works on, and whether it has to.
std::string input_text(const Scope& scope) {
    double bytes = 0;
    double unnamed_bytes = 0;  // past some number, the lightest objects lose their names
    const Claim reads = scope.pick([&](const TreeLeaf& leaf) {
        if (leaf.use != nullptr && !leaf.object) unnamed_bytes += real(leaf.use->read_bytes);
        if (leaf.use == nullptr || !leaf.object || leaf.object->kind != "file") return false;
        bytes += real(leaf.use->read_bytes);
        return leaf.use->read_bytes > 0;
    });
    if (reads.empty() || bytes < kMuchDataBytes * scope.span_ns() / kSecond) return "";
    if (unnamed_bytes >= kSmallShare * bytes)
        return fmt::format(" It read {}: {}{}, and the rest from more sources than could be named.",
                           format_bytes(bytes + unnamed_bytes), format_bytes(bytes),
                           places_text(reads, "from"));
    std::string text =
        fmt::format(" It read {}{}.", format_bytes(bytes), places_text(reads, "from"));
    const TreeLeaf& most = reads.longest();
    const double size = real(most.object->size);
    const double its_bytes = real(most.row->total.read_bytes);
    if (size < kLargeIoBytes || most.row->total.written_bytes > 0 ||
        its_bytes < std::max(kMostOfThem * bytes, kRepeatedDelays * size))
        return text;
    return fmt::format("{} That is {} times the size that the file had at first.", text,
                       format_count(std::round(its_bytes / size)));
}

// A walk's other calls name files without their folders. A large share is a branch already.
std::string walk_text(const Scope& scope) {
    const Claim listings = scope.pick_calls("getdents*");
    if (listings.calls <
            std::max(kRepeatedCalls, kRepeatedSetUps * real(scope.program->processes)) ||
        listings.ns() >= kFairShare * scope.costs().active_ns())
        return "";
    return fmt::format(" It listed folders with {}{}.", calls_text(listings),
                       places_text(listings));
}

}  // namespace

std::string traffic_text(const Scope& scope) {
    return open_sockets_text(scope) + after_reply_text(scope) + refused_writes_text(scope) +
           bursts_text(scope) + input_text(scope) + walk_text(scope);
}

}  // namespace systoll
