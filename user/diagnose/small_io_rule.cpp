// The rule for reads and writes that a buffer could gather.
#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "diagnose/rules.h"

namespace systoll {
namespace {

constexpr std::uint32_t kSmallIoCells = 9;  // up to 511 bytes
constexpr double kSmallIoBytes = 512;
constexpr double kPiecemealReadBytes = 8;

struct Sizes {
    double all = 0;
    double small = 0;
    double small_bytes = 0;
};

Sizes sizes_of(const Costs& costs) {
    Sizes sizes;
    bool has_large = false;
    for (const Cell& cell : costs.tally.size_cells()) {
        const std::uint32_t bucket = cell.index - CELL_SIZE;
        sizes.all += real(cell.count);
        has_large |= bucket > kSmallIoCells;
        if (bucket == 0 || bucket > kSmallIoCells) continue;
        sizes.small += real(cell.count);
        const double least_bytes = real(std::uint64_t{1} << (bucket - 1));
        sizes.small_bytes += real(cell.count) * (3 * least_bytes - 1) / 2;
    }
    // The row's bytes are exact, but one large call swamps them. The buckets' middles then serve.
    if (!has_large) sizes.small_bytes = costs.sum(SUM_AMOUNT);
    return sizes;
}

// A short file is read whole, and again after each open. One of the kernel's is read anew each
// time.
bool is_read_whole(const ObjectRow& row, const CallUse& use) {
    const double calls = real(use.total.moving_calls);
    double closes = 0;
    for (const CallUse& other : row.calls)
        closes += is_named(other.call, "close") ? real(other.total.calls()) : 0;
    return calls < kCallsForAMessage * closes ||
           (is_made_up(row.object->name) && !row.object->name.starts_with("/dev/") &&
            real(use.total.read_bytes) > kPiecemealReadBytes * calls);
}

// Whether a buffer could gather the calls. It cannot gather wake-ups, requests that each await
// their reply, or what is written to a journal to survive a crash.
bool could_be_buffered(const ObjectRow& row, const CallUse& use) {
    if (row.object->kind == "anonymous") return false;
    if (!is_socket(row.object))
        return call_writes(use.call) ? std::ranges::none_of(row.calls, is_sync, &CallUse::call)
                                     : !is_read_whole(row, use);
    double opposite = 0;
    for (const CallUse& other : row.calls) {
        if (call_writes(other.call) != call_writes(use.call))
            opposite += real(other.total.moving_calls);
    }
    const double calls = real(use.total.moving_calls);
    return calls >= kCallsForAMessage * opposite &&
           (call_writes(use.call) || real(use.total.read_bytes) <= kPiecemealReadBytes * calls);
}

}  // namespace

void find_small_io(Ledger& ledger) {
    std::map<Call, bool> is_mixed;  // some of its calls cannot be buffered
    for (const ObjectRow* row : ledger.rows.objects) {
        for (const CallUse& use : row->calls)
            is_mixed[use.call] |=
                row->object && use.total.moving_calls >= kFewCalls && !could_be_buffered(*row, use);
    }
    const double closes = ledger.successes("close");
    // A syscall's histogram finds small calls even beside large ones on the same object.
    Claim whole;
    Sizes sizes;
    for (const SyscallRow& row : ledger.syscalls()) {
        const Sizes own = sizes_of(row.costs);
        const bool is_unsure =
            is_mixed.contains(row.call) ? is_mixed[row.call] : is_socket_call(row.call);
        // A small file takes a small write, however it is made.
        if (is_unsure || own.small < kCallsForAMessage * closes || own.small < kFewestCalls / 2 ||
            own.small < 0.9 * own.all)
            continue;
        ledger.take_cheapest(whole, row, share_of(row.costs, own.small));
        sizes.small += own.small;
        sizes.small_bytes += own.small_bytes;
    }
    Places places = ledger.places_of(whole);
    Claim claim = whole;
    ledger.take_uses(claim, [&](const ObjectRow& row, const CallUse& use) {
        const double calls = real(use.total.moving_calls);
        const double bytes = real(use.total.sums[USE_BYTES]);
        if (whole.parts.contains(use.call) || calls < kFewestCalls / 2 || bytes == 0 ||
            bytes >= kSmallIoBytes * calls || !could_be_buffered(row, use))
            return false;
        sizes.small += calls;
        sizes.small_bytes += bytes;
        places.add(row.object, calls);
        return true;
    });
    if (claim.calls < kFewestCalls || !ledger.matters(claim)) return;
    const bool writes = std::ranges::any_of(claim.dearest_calls(), call_writes);
    Finding& finding =
        ledger.raise("small-io", claim, places,
                     fmt::format("made {} of {} on average{}", claim.calls_text(),
                                 format_bytes(sizes.small_bytes / sizes.small), places.text()),
                     writes ? "Buffer them to 64 KiB, or gather them with writev. Buffered writes "
                              "appear later, and a crash can lose them"
                            : "Read 64 KiB at a time into a buffer");
    ledger.expect_gain(finding, claim);
}

}  // namespace systoll
