// Waits on storage.
#include <algorithm>
#include <numeric>
#include <set>

#include "diagnose/patterns.h"
#include "subjects/devices/report.h"
#include "subjects/faults/report.h"
#include "subjects/rings/report.h"

namespace systoll {
namespace {

// A fault maps this many cached pages, which are then touched unseen.
constexpr double kPagesOfAFault = 16;

template <typename Report, typename Row>
std::vector<const Row*> rows_of(const Scope& scope, std::vector<Row> Report::* rows) {
    std::vector<const Row*> own;
    if (const auto& report = scope.interval->of<Report>()) {
        for (const Row& row : (*report).*rows) {
            if (row.program == scope.program) own.push_back(&row);
        }
    }
    return own;
}

std::string device_text(const Claim& waits) {
    double device_ns = 0;
    double calls_ns = 0;
    bool is_in_calls = true;
    for (const Claim::Part& part : waits.parts()) {
        const WaitRow& row = *part.leaf->wait;
        device_ns += row.device_ns.value_or(0);
        calls_ns += row.call_ns.value_or(part.ns);
        is_in_calls &= row.call_ns || row.device_ns.value_or(0) <= kSmallShare * waits.wait_ns;
    }
    // A wait for writeback has next to none of its own.
    if (device_ns <= kSmallShare * waits.wait_ns) return "";
    // Faults are not timed, and read-ahead goes on after its call has returned.
    if (!is_in_calls || device_ns > calls_ns)
        return fmt::format(", with the device busy for {}", format_time(device_ns));
    return fmt::format(", with {:.0f}% of those calls' time in the device",
                       100 * device_ns / calls_ns);
}

// Writes to a file that was opened with O_SYNC flush the disk without a call of their own.
bool flushes_on_writing(const Scope& scope, const TreeLeaf& wait) {
    if (!wait.is_held_by(CAUSE_DISK) || wait.call >= CALL_COUNT || !call_writes(wait.call))
        return false;
    double flushes = 0;
    for (const DeviceRow* device : rows_of(scope, &DeviceReport::by_program))
        flushes += real(device->requests[REQUEST_FLUSH]);
    for (const SyscallRow& row : scope.syscalls())
        flushes -= is_sync(row.call) ? 2 * row.costs.sum(SUM_COUNT) : 0;
    return flushes > 0 && kCallsForAMessage * flushes >=
                              std::min(scope.successes(call_name(wait.call)), wait.count);
}

// Empty unless io.max is behind the wait. The time for which it holds a request is not seen, and a
// few long holds can stand for many requests that pass at once.
std::string remedy_for_limit(const Scope& scope, const Claim& waits) {
    for (const DeviceRow* device : rows_of(scope, &DeviceReport::by_program)) {
        const std::uint64_t requests =
            std::reduce(device->requests.begin(), device->requests.end());
        const bool is_unexplained = 2 * real(device->device_ns + device->queue_ns) < waits.wait_ns;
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

std::string remedy_for_disk(const Scope& scope, const Claim& waits, const DeviceRow& device,
                            double bytes, double requests) {
    const TreeLeaf& longest = waits.longest();
    if (std::string limit = remedy_for_limit(scope, waits); !limit.empty()) return limit;
    // Some of its own writes may have reached the disk with no known owner.
    const double own_bytes =
        std::max(bytes + real(device.host.writeback_bytes), scope.costs().sum(SUM_WRITTEN_BYTES));
    if (const double others = real(device.host.bytes) - own_bytes;
        others > own_bytes && !scope.interval->coverage.is_estimated(GROUP_IO))
        return fmt::format(
            "Others moved {} on it, so move or limit them; systoll stat -a names them",
            format_bytes(others));
    if (is_named(longest.call, "open* creat close *truncate* rename*") &&
        2 * real(device.requests[REQUEST_WRITE]) >= longest.count)
        return "Truncating or replacing a file makes the filesystem write it out at once, so save "
               "less often. Overwriting in place avoids that too, but a crash can then leave a "
               "mixture";
    if (device.queue_ns > device.device_ns)
        return "They wait longer in the queue, so look for a limit (io.max) or a full queue";
    const bool are_small = bytes < kLargeIoBytes * requests;
    if (longest.call >= CALL_COUNT && longest.object && are_small &&
        2 * real(device.requests[REQUEST_READ]) > requests)
        return "Its faults get no read-ahead. For a scan, use madvise(MADV_SEQUENTIAL) in place of "
               "MADV_RANDOM; otherwise ask for pages early with MADV_WILLNEED, or keep the data in "
               "memory";
    if (2 * real(device.device_ns) < waits.wait_ns)
        return "The rest is the filesystem's, so change its files and folders less often";
    return are_small ? "Make them larger, keep more in flight at once, or keep the data in memory"
                     : "Move less data, or use a faster device";
}

std::string remedy_for_disk(const Scope& scope, const Claim& waits) {
    const std::vector<const DeviceRow*> devices = rows_of(scope, &DeviceReport::by_program);
    if (devices.empty()) return "Read and write less, or in larger pieces, or use faster storage";
    const DeviceRow& device = *devices.front();
    const double bytes = real(device.bytes[REQUEST_READ] + device.bytes[REQUEST_WRITE]);
    const double requests =
        std::max(1.0, real(device.requests[REQUEST_READ] + device.requests[REQUEST_WRITE]));
    return fmt::format(
        "Its requests to {} average {} and take {}. {}", device.host.name,
        format_bytes(bytes / requests),
        format_time(real(device.device_ns) / std::max(1.0, requests - real(device.untimed))),
        remedy_for_disk(scope, waits, device, bytes, requests));
}

}  // namespace

Found find_syncs(const Scope& scope) {
    const Claim waits = scope.pick([&](const TreeLeaf& leaf) {
        return is_held_up(leaf.rule) && (is_sync(leaf.call) || flushes_on_writing(scope, leaf));
    });
    if (waits.empty()) return {};
    const Call call = waits.longest().call;
    Claim claim = waits + scope.pick([=](const TreeLeaf& leaf) {
        return leaf.calls && (leaf.call == call || is_sync(leaf.call));
    });
    // Fewer are a program saving its work. One sync can sleep several times.
    if (std::max(claim.calls, claim.waits / kCallsForAMessage) < kRepeatedOperations) return {};
    std::string evidence =
        claim.calls < kRepeatedOperations
            ? fmt::format("waited {} in {}{}", format_time(waits.wait_ns), call_label(call),
                          places_text(waits))
            : fmt::format("made {}{}, which took {} each{}", calls_text(claim), places_text(waits),
                          format_time(claim.ns() / claim.calls), device_text(waits));
    // Each gives up the CPU, and on a busy host has to wait for it again.
    double queued_ns = -scope.usage(USAGE_THROTTLED_NS);
    for (const SyscallRow& row : scope.syscalls())
        queued_ns += row.call == call ? row.costs.sum(SUM_RUNNABLE_NS) : 0;
    claim +=
        scope.spread(queued_ns, [](const TreeLeaf& leaf) { return leaf.rule == RULE_RUN_QUEUE; });
    evidence += add_queue_behind(scope, claim);
    if (!scope.matters(claim, kNotableShare)) return {};
    // The small writes and the lookups that go with each sync end with it.
    std::set<std::string_view> synced;
    for (const Claim::Part& part : waits.parts()) synced.insert(last_part(part.leaf->name()));
    claim += scope.pick([&](const TreeLeaf& leaf) {
        return leaf.calls && leaf.object && synced.contains(last_part(leaf.name()));
    });
    const std::string limit = remedy_for_limit(scope, waits);
    return Match{
        "sync-bound",
        claim,
        evidence,
        !limit.empty()
            ? limit
            : "Commit many changes with each sync, or use a disk with a protected write cache. "
              "Syncing on a timer is as fast, but a crash then loses the latest changes" +
                  code_text(scope, waits),
        object_of(waits),
        true};
}

Found find_wasted_readahead(const Scope& scope) {
    std::set<std::string_view> files;
    double read_bytes = 0;
    double used_bytes = 0;
    double faults_ns = 0;
    const auto is_wasted = [&](const ObjectRef& file, double read, double used, double waste) {
        if (!file || read < std::max(kMuchDataBytes, waste * used)) return false;
        files.insert(file->name);
        read_bytes += read;
        used_bytes += used;
        return true;
    };
    for (const MappingRow* row : rows_of(scope, &FaultReport::mappings)) {
        if (is_wasted(row->file, real(row->sums[MAPPING_READ_BYTES]),
                      real(row->sums[MAPPING_TOUCHED_BYTES]), kPagesOfAFault))
            faults_ns += row->cpu_ns.value_or(0);
    }
    const bool is_mapped = read_bytes > 0;
    Claim claim = scope.pick([&](const TreeLeaf& leaf) {
        return leaf.use &&
               is_wasted(leaf.object,
                         real(leaf.use->sums[USE_ADDED_PAGES] * scope.costs().page_bytes),
                         real(leaf.use->sums[USE_CACHED_BYTES]), kWasteRatio);
    });
    if (files.empty()) return {};
    claim += scope.outside_calls(faults_ns) + scope.pick([&](const TreeLeaf& leaf) {
        return leaf.is_held_by(CAUSE_DISK) && files.contains(leaf.name());
    });
    if (!scope.matters(claim, kLargeShare)) return {};
    return Match{
        .id = "wasted-readahead",
        .claim = claim,
        .evidence = fmt::format("read {}{} to use about {} of it", format_bytes(read_bytes),
                                places_text(claim, "from"), format_bytes(used_bytes)),
        .remedy =
            fmt::format("Turn off read-ahead with {}, or lower the disk's read_ahead_kb. Scans "
                        "will then be slower",
                        is_mapped ? "madvise(MADV_RANDOM)" : "posix_fadvise(POSIX_FADV_RANDOM)"),
        .object = object_of(claim),
        .tab = is_mapped ? "I/O" : "Objects"};
}

Found find_disk_waits(const Scope& scope) {
    const Claim waits =
        scope.pick([](const TreeLeaf& leaf) { return leaf.is_held_by(CAUSE_DISK); });
    if (waits.empty()) return {};
    std::string object = object_of(waits);
    std::string places = places_text(waits);
    if (const auto files = rows_of(scope, &RingReport::objects);
        object.empty() && !files.empty() && files[0]->object) {
        object = files[0]->object->name;
        places = " on " + short_name(object);
    }
    Claim claim = waits;
    std::string evidence =
        fmt::format("waited {} for the disk, mostly{}{}{}", format_time(waits.wait_ns),
                    in_call(waits.longest()), places, device_text(waits));
    evidence += add_queue_behind(scope, claim);
    if (!scope.matters(claim)) return {};
    // The faults and calls that wait are part of the same cause.
    double faults_ns = 0;
    for (const MappingRow* row : rows_of(scope, &FaultReport::mappings))
        faults_ns += row->wait_ns >= kFairShare * waits.wait_ns ? row->cpu_ns.value_or(0) : 0;
    claim += scope.outside_calls(faults_ns);
    if (!scope.is_limit(claim)) return {};
    claim += scope.pick([&](const TreeLeaf& leaf) {
        return leaf.use && real(leaf.use->sums[USE_WAIT_NS]) > leaf.use->cost_ns() &&
               waits.has_call(leaf.call);
    });
    if (claim.cpu_ns >= kFairShare * claim.ns())
        evidence +=
            fmt::format(", and spent {} of CPU time on that I/O", format_time(claim.cpu_ns));
    return Match{"disk-bound", claim, evidence,
                 remedy_for_disk(scope, waits) + code_text(scope, waits), object};
}

}  // namespace systoll
