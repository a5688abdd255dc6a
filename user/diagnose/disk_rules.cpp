// The rules for waits on storage.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "base/text.h"
#include "base/units.h"
#include "diagnose/rules.h"
#include "subjects/rings/report.h"

namespace systoll {
namespace {

// Fewer are a program saving its work, which is a wait for the disk like any other.
constexpr double kFewestSyncs = 10;
constexpr double kSmallRequestBytes = 64 << 10;
// A fault maps this many cached pages, which are then touched unseen.
constexpr double kWasteInFaults = 16;
constexpr double kWasteInReads = 4;
constexpr double kLeastWastedBytes = 8 << 20;

bool is_on_disk(const WaitRow& row) {
    return cause_of_rule(row.rule) == CAUSE_DISK;
}

std::string device_text(const Claim& claim) {
    double device_ns = 0;
    double calls_ns = 0;
    bool is_in_calls = true;
    for (const WaitRow* row : claim.waits) {
        device_ns += row->device_ns.value_or(0);
        calls_ns += row->call_ns.value_or(real(row->wait_ns));
        is_in_calls &= row->call_ns || 100 * row->device_ns.value_or(0) <= claim.wait_ns;
    }
    // A wait for writeback has next to none of its own.
    if (100 * device_ns <= claim.wait_ns) return "";
    // Faults are not timed, and read-ahead goes on after its call has returned.
    if (!is_in_calls || device_ns > calls_ns)
        return fmt::format(", with the device busy for {}", format_time(device_ns));
    return fmt::format(", with {:.0f}% of those calls' time in the device",
                       100 * device_ns / calls_ns);
}

// Writes to a file that was opened with O_SYNC flush the disk without a call of their own.
bool flushes_on_writing(const Ledger& ledger, const WaitRow& row) {
    if (row.call >= CALL_COUNT || !call_writes(row.call)) return false;
    const auto calls = std::ranges::find(ledger.syscalls(), row.call, &SyscallRow::call);
    double flushes = 0;
    for (const DeviceRow* device : ledger.rows.devices)
        flushes += real(device->requests[REQUEST_FLUSH]);
    for (const SyscallRow& each : ledger.syscalls())
        flushes -= is_sync(each.call) ? 2 * each.costs.sum(SUM_COUNT) : 0;
    return calls != ledger.syscalls().end() &&
           flushes >= std::min(calls->costs.sum(SUM_COUNT), real(row.count)) / 4;
}

// Empty unless io.max is behind the wait. The time for which it holds a request is not seen, and a
// few long holds can stand for many requests that pass at once.
std::string remedy_for_limit(const Ledger& ledger, const Claim& claim) {
    for (const DeviceRow* device : ledger.rows.devices) {
        const std::uint64_t requests =
            std::reduce(device->requests.begin(), device->requests.end());
        const bool is_unexplained = 2 * real(device->device_ns + device->queue_ns) < claim.wait_ns;
        if (device->throttled == 0 || (2 * device->throttled < requests && !is_unexplained))
            continue;
        const std::string limit = device->limit();
        return fmt::format(
            "Its cgroup's limit ({}) held back {} of its {} on {}, so raise that, or do less I/O",
            limit.empty() ? "io.max" : printable(limit), format_exact(device->throttled),
            plural(requests, "request", "requests"), device->host.name);
    }
    return "";
}

std::string remedy_for_disk(const Ledger& ledger, const Claim& claim, const WaitRow& longest) {
    if (ledger.rows.devices.empty())
        return "Read and write less, or in larger pieces, or use faster storage";
    const DeviceRow& device = *ledger.rows.devices.front();
    const double bytes = real(device.bytes[REQUEST_READ] + device.bytes[REQUEST_WRITE]);
    const double requests =
        std::max(1.0, real(device.requests[REQUEST_READ] + device.requests[REQUEST_WRITE]));
    const std::string facts = fmt::format(
        "Its requests to {} average {} and take {}. ", device.host.name,
        format_bytes(bytes / requests),
        format_time(real(device.device_ns) / std::max(1.0, requests - real(device.untimed))));
    if (const std::string limit = remedy_for_limit(ledger, claim); !limit.empty())
        return facts + limit;
    // Some of its own writes may have reached the disk with no known owner.
    const double own_bytes =
        std::max(bytes + real(device.host.writeback_bytes), ledger.costs.sum(SUM_WRITTEN_BYTES));
    if (const double others = real(device.host.bytes) - own_bytes;
        others > own_bytes && !ledger.interval.coverage.is_estimated(GROUP_IO))
        return facts +
               fmt::format(
                   "Others moved {} on it, so move or limit them; systoll stat -a names them",
                   format_bytes(others));
    if (is_named(claim.waits.front()->call,
                 "open openat creat close ftruncate truncate rename renameat renameat2") &&
        2 * device.requests[REQUEST_WRITE] >= claim.waits.front()->count)
        return facts +
               "Truncating or replacing a file makes the filesystem write it out at once, so save "
               "less often. Overwriting in place avoids that too, but a crash can then leave a "
               "mixture";
    if (device.queue_ns > device.device_ns)
        return facts +
               "They wait longer in the queue, so look for a limit (io.max) or a full queue";
    if (longest.call >= CALL_COUNT && longest.object && bytes / requests < kSmallRequestBytes &&
        2 * real(device.requests[REQUEST_READ]) > requests)
        return facts +
               "Its faults get no read-ahead. For a scan, use madvise(MADV_SEQUENTIAL) in place "
               "of MADV_RANDOM; otherwise ask for pages early with MADV_WILLNEED, or keep the "
               "data in memory";
    if (2 * real(device.device_ns) < claim.wait_ns)
        return facts + "The rest is the filesystem's, so change its files and folders less often";
    if (bytes / requests >= kSmallRequestBytes)
        return facts + "Move less data, or use a faster device";
    return facts + "Make them larger, keep more in flight at once, or keep the data in memory";
}

}  // namespace

void find_syncs(Ledger& ledger) {
    Claim claim;
    Places places = ledger.take_waits(claim, [&](const WaitRow& row) {
        return is_held_up(row.rule) &&
               (is_sync(row.call) || (is_on_disk(row) && flushes_on_writing(ledger, row)));
    });
    if (claim.waits.empty()) return;
    const Call call = claim.waits.front()->call;
    for (const SyscallRow& row : ledger.syscalls()) {
        if (is_sync(row.call) || row.call == call) ledger.take(claim, row);
    }
    if (std::max(claim.calls, claim.wait_count / 4) < kFewestSyncs) return;
    std::string evidence =
        claim.calls < kFewestSyncs
            ? fmt::format("waited {} in {}{}", format_time(claim.wait_ns), call_label(call),
                          places.text())
            : fmt::format("made {}{}, which took {} each{}", claim.calls_text(), places.text(),
                          format_time(claim.ns() / claim.calls), device_text(claim));
    evidence += ledger.take_queue(claim);
    if (!ledger.matters(claim, 2 * kLeastShare)) return;
    // The small writes and the lookups that go with each sync end with it.
    Claim with_them = claim;
    std::set<std::string_view> synced;
    for (const WaitRow* row : claim.waits) {
        if (row->object) synced.insert(last_part(row->object->name));
    }
    ledger.take_uses(with_them, [&](const ObjectRow& row, const CallUse&) {
        return synced.contains(last_part(row.object->name));
    });
    const std::string limit = remedy_for_limit(ledger, claim);
    Finding& finding = ledger.raise(
        "sync-bound", with_them, places, evidence,
        !limit.empty() ? limit
                       : "Commit many changes with each sync, or use a disk with a protected write "
                         "cache. Syncing on a timer is as fast, but a crash then loses the latest "
                         "changes");
    ledger.expect_gain(finding, with_them);
}

void find_wasted_readahead(Ledger& ledger) {
    Claim claim;
    Places places;
    double read_bytes = 0;
    double used_bytes = 0;
    const auto add = [&](const ObjectRef& file, double read, double used, double waste) {
        if (!file || read < std::max(kLeastWastedBytes, waste * used)) return false;
        places.add(file, read);
        read_bytes += read;
        used_bytes += used;
        ledger.take_waits(claim, [&](const WaitRow& row) {
            return is_on_disk(row) && row.object && row.object->name == file->name &&
                   std::ranges::count(claim.waits, &row) == 0;
        });
        return true;
    };
    for (const MappingRow* row : ledger.rows.mappings) {
        if (add(row->file, real(row->sums[MAPPING_READ_BYTES]),
                real(row->sums[MAPPING_TOUCHED_BYTES]), kWasteInFaults))
            claim.add_outside(row->cpu_ns.value_or(0));
    }
    const bool is_mapped = read_bytes > 0;
    ledger.take_uses(claim, [&](const ObjectRow& row, const CallUse& use) {
        return add(row.object, real(use.total.sums[USE_ADDED_PAGES] * ledger.costs.page_bytes),
                   real(use.total.sums[USE_CACHED_BYTES]), kWasteInReads);
    });
    if (read_bytes == 0 || !ledger.matters(claim, kLargeShare)) return;
    ledger
        .raise("wasted-readahead", claim, places,
               fmt::format("read {}{} to use about {} of it", format_bytes(read_bytes),
                           places.text("from"), format_bytes(used_bytes)),
               fmt::format("Turn off read-ahead with {}, or lower the disk's read_ahead_kb. Scans "
                           "will then be slower",
                           is_mapped ? "madvise(MADV_RANDOM)" : "posix_fadvise(POSIX_FADV_RANDOM)"))
        .tab = is_mapped ? "I/O" : "Objects";
}

void find_disk_waits(Ledger& ledger) {
    double device_ns = 0;
    for (const DeviceRow* device : ledger.rows.devices) device_ns += real(device->device_ns);
    Claim claim;
    Places places = ledger.take_waits(claim, [&](const WaitRow& row) {
        return is_on_disk(row) || (class_of(row.call) == CLASS_RING && !is_idle(row.rule) &&
                                   2 * device_ns >= real(row.wait_ns));
    });
    if (claim.waits.empty()) return;
    const WaitRow& longest = **std::ranges::max_element(claim.waits, {}, &WaitRow::wait_ns);
    if (const auto& rings = ledger.interval.of<RingReport>();
        rings && class_of(longest.call) == CLASS_RING) {
        for (const RingObjectRow& row : rings->objects) {
            if (row.program == &ledger.program) places.add(row.object, real(row.sums[USE_WAIT_NS]));
        }
    }
    const std::string remedy = remedy_for_disk(ledger, claim, longest);
    std::string evidence =
        fmt::format("waited {} for the disk, mostly in {}{}{}", format_time(claim.wait_ns),
                    longest.call < CALL_COUNT ? call_label(longest.call) : "page faults",
                    places.text(), device_text(claim));
    evidence += ledger.take_queue(claim);
    if (!ledger.matters(claim)) return;
    // The faults and calls that wait are part of the same cause.
    for (const MappingRow* row : ledger.rows.mappings) {
        if (row->wait_ns >= kLeastShare * claim.wait_ns) claim.add_outside(row->cpu_ns.value_or(0));
    }
    if (!ledger.matters(claim, kLargeShare)) return;
    std::set<Call> calls;
    for (const WaitRow* row : claim.waits) calls.insert(row->call);
    ledger.take_uses(claim, [&](const ObjectRow&, const CallUse& use) {
        return real(use.total.sums[USE_WAIT_NS]) > use.total.cost_ns() && calls.contains(use.call);
    });
    if (claim.cpu_ns >= kLeastShare * claim.ns())
        evidence +=
            fmt::format(", and spent {} of CPU time on that I/O", format_time(claim.cpu_ns));
    if (ledger.has_found(ledger.program,
                         [](const Finding& finding) { return finding.id == "cache-thrash"; }))
        return ledger.settle(claim);
    ledger.raise("disk-bound", claim, places, evidence, remedy);
}

}  // namespace systoll
