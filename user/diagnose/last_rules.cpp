// What is left once the known causes have been claimed.
#include <fmt/core.h>

#include <algorithm>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "diagnose/rules.h"

namespace systoll {
namespace {

constexpr double kBulkBytes = 4096;
constexpr double kLargestBlockBytes = 16384;
constexpr double kFewestPasses = 3;
constexpr double kLeastRereadBytes = 64 << 20;
// With no known remedy, it has to be long to be worth a finding.
constexpr double kShortestCostNs = 100 * kMillisecond;

// By any program. A file that is followed as it grows is read only once.
double written_to(const Ledger& ledger, const Object& file) {
    double bytes = 0;
    for (const ObjectRow& row : ledger.interval.of<ObjectReport>()->objects)
        bytes += hash_of(row.object) == file.hash ? real(row.total.written_bytes) : 0;
    return bytes;
}

bool is_costly(const Ledger& ledger, const Claim& claim) {
    return claim.ns() >= std::max(kShortestCostNs, kLeastShare * ledger.span_ns()) &&
           ledger.matters(claim, kLargeShare);
}

std::string remedy_for_wait(const Ledger& ledger, const Claim& claim, const WaitRow& row) {
    if (row.rule == RULE_STOPPED)
        return "Find what stops it, such as a debugger or job control; kill -CONT resumes it";
    if (row.rule == RULE_PIPE_FULL) return "Its reader is too slow, so speed that up or write less";
    return ledger.code_of(claim, true);
}

void find_costly_waits(Ledger& ledger) {
    std::map<std::pair<Call, Rule>, Claim> claims;
    for (const WaitRow* row : ledger.rows.waits) {
        if (is_held_up(row->rule) && row->rule != RULE_RUN_QUEUE && row->rule != RULE_RECLAIM &&
            row->rule != RULE_TURN)
            claims[{row->call, row->rule}].add(*row);
    }
    for (const auto& [key, claim] : claims) {
        if (!is_costly(ledger, claim)) continue;
        Places places;
        for (const WaitRow* row : claim.waits) places.add(row->object, real(row->wait_ns));
        const WaitRow& row = *claim.waits.front();
        const WakerRow* waker = row.waker();
        ledger.raise(
            "costly-call", claim, places,
            fmt::format("waited {} for {}{}{}{}", format_time(claim.wait_ns), rule_text(row.rule),
                        row.call < CALL_COUNT ? " in " + call_label(row.call) : "", places.text(),
                        waker != nullptr ? ", woken by " + printable(waker->label()) : ""),
            remedy_for_wait(ledger, claim, row));
    }
}

void find_costly_faults(Ledger& ledger) {
    Claim claim;
    claim.add_outside(ledger.fault_ns_left());
    if (!is_costly(ledger, claim) || ledger.program.processes > kFewCalls) return;
    Places places;
    for (const MappingRow* row : ledger.rows.mappings) {
        if (row->cpu_ns >= kLargeShare * claim.cpu_ns) places.add(row->file, *row->cpu_ns);
    }
    const Usage& usage = *ledger.costs.usage;
    ledger
        .raise(
            "costly-call", claim, places,
            fmt::format("spent {} in {} page faults{}", format_time(claim.cpu_ns),
                        format_count(real(usage[USAGE_MINOR_FAULTS] + usage[USAGE_MAJOR_FAULTS])),
                        places.text()),
            "Touch less new memory, or use huge pages. perf record -e page-faults -g shows the "
            "code")
        .tab = "I/O";
}

// The dearest call, with those that cost a good part as much: they often come as a set.
void find_costly_work(Ledger& ledger) {
    Claim all;
    for (const SyscallRow& row : ledger.syscalls()) ledger.take(all, row);
    const std::vector<Call> calls = all.dearest_calls();
    if (calls.empty()) return;
    const Call dearest = calls.front();
    const double dearest_ns = all.part(dearest).cpu_ns;
    Claim claim;
    for (const SyscallRow& row : ledger.syscalls()) {
        if (all.part(row.call).cpu_ns >= dearest_ns / 2) ledger.take(claim, row);
    }
    if (!is_costly(ledger, claim) || dearest_ns < 2 * kLeastShare * *ledger.costs.cpu_ns) return;
    const Places places = ledger.places_of(claim, USE_SPENT_NS);
    const std::string remedy =
        is_made_up(places.object()) && (call_traits(dearest) & TRAIT_BYTES) != 0
            ? "The kernel makes up its content each time, so read less of it, less often"
            : remedy_for(dearest);
    ledger.raise(
        "costly-call", claim, places,
        fmt::format("spent {} in {}{}, at {} each", format_time(claim.cpu_ns), claim.calls_text(),
                    places.text(), format_time(claim.cpu_ns / claim.calls)),
        (remedy.empty() ? "" : remedy + ". ") + ledger.code_of(claim));
}

}  // namespace

void find_rereads(Ledger& ledger) {
    double read_bytes = 0;
    double held_bytes = 0;
    Claim claim;
    const Places places = ledger.take_uses(claim, [&](const ObjectRow& row, const CallUse& use) {
        const double bytes = real(use.total.sums[USE_CACHED_BYTES]);
        const double size = real(row.object->size);
        // A cache of the program's own asks for small blocks by their place. A stream is its job.
        if (size < kLargestBlockBytes || bytes < kFewestPasses * size ||
            bytes > kLargestBlockBytes * real(use.total.calls()) ||
            !is_named(use.call, "pread64 preadv preadv2") ||
            use.total.read_hit_pct(ledger.costs.page_bytes) < 90 ||
            bytes < written_to(ledger, *row.object) * 1.5)
            return false;
        read_bytes += bytes;
        held_bytes += size;
        return true;
    });
    // Most of the cost is the program's own, in making room for each block.
    if (read_bytes < kLeastRereadBytes ||
        !ledger.matters(ledger.with_own_work(claim), kLeastShare / 3))
        return;
    ledger
        .raise("costly-call", claim, places,
               fmt::format("reread {} from the page cache in {}{}, which held only {} at first",
                           format_bytes(read_bytes), claim.calls_text(), places.text(),
                           format_bytes(held_bytes)),
               "Make the program's own cache large enough for them, or map them")
        .tab = "Objects";
}

void excuse_useful_work(Ledger& ledger) {
    Claim claim;
    ledger.take_uses(claim, [](const ObjectRow& row, const CallUse& use) {
        if ((call_traits(use.call) & TRAIT_BYTES) == 0) return false;
        const double bytes = real(use.total.sums[USE_BYTES]);
        return is_socket(row.object) || row.object->kind == "anonymous" ||
               (bytes >= kBulkBytes * real(use.total.moving_calls) &&
                !is_made_up(row.object->name));
    });
    for (const SyscallRow& row : ledger.syscalls()) {
        // A poll over a long list is dear whether or not it finds anything.
        const bool is_prompt =
            class_of(row.call) == CLASS_EVENT_LOOP ||
            (is_poll(row.call) &&
             row.costs.cpu_cost_ns() < 20 * kMicrosecond * row.costs.sum(SUM_COUNT));
        const bool batches =
            is_named(row.call, "io_uring_enter io_submit io_getevents io_pgetevents");
        if (is_prompt || batches || is_socket_call(row.call)) ledger.take(claim, row);
    }
    ledger.settle(claim);
}

void find_costly_calls(Ledger& ledger) {
    find_costly_waits(ledger);
    find_costly_faults(ledger);
    // Without objects, useful work cannot be told from the rest.
    if (ledger.interval.of<ObjectReport>()) find_costly_work(ledger);
}

}  // namespace systoll
