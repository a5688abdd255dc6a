// The fields of a recording, said once for both directions.
//
// `io` is an Encoder or a Decoder. A field that has its default value is left out, and one that a
// reader does not know is ignored, so fields may be added without a new version.
//
// Format 3 is gzipped JSON Lines, each sample a gzip member of its own.
//
// The first line has `format` (`systoll-recording`), `version`, `started_unix_s`, `program`,
// `by_thread` and `host`: the kernel, boot id, CPU, page size, mitigations and clocksource. Other
// lines have their number in `line`, and a `type`:
//
// - `part`: `tasks`, `uses`, `files`, `frames`, `profile_stacks`, `endpoints` or `slow_calls` of
//   the next sample, about 1 MiB at most.
// - `sample`: Closes a sample: `duration_ns`, `calibration`, `coverage`, `losses` and the subjects'
//   totals.
// - `point`, `workload`: What `gen` measured for itself.
// - `end`: The trace ended in good order. For a command: its `status`, and `cut_short` if it
//   outlasted `-d`.
//
// Every count is the growth within its sample, uncorrected; under a budget it is already scaled. A
// task appears only if it changed, and its `start_ns`, `comm`, `script`, `cgroup`, `names` (its
// `container` and `pod`) and `setup` (its binary's size and time, and its cgroups' limits) only if
// they did. A task that waits in a call is carried forward, `step_ns` older and having waited that
// much more each time, until it appears again or is marked `gone`. Every 60th sample is `full`, and
// depends on none before it. A field at zero is left out. Readers ignore fields that they do not
// know, and warn of such types.
//
// A task has:
// - `usage`: CPU ns, runnable ns, minor faults, major faults, voluntary switches, preemptions,
//   probe ns, interrupts, throttled ns, reads, writes, bytes read, bytes written, exits, ticks,
//   ticks in calls; ns asleep and held up, idle, and unknown; CPU ns of workers; all sampled ticks,
//   those in faults, and those in exit.
// - `rows[].key`: detail << 32, kind << 16, ABI << 11 and number, or-ed; `bpf/core/subject_list.h`
//   lists the kinds, from 0.
// - `rows[].sums`: Count, untimed, errors, restarts, amount; spent, blocked, runnable, crossing,
//   inner and probe ns; bytes read from the cache, and written to it. Crossing, inner and probe are
//   for each call, unless `summed`.
// - `in_flight[]`: `call`, `elapsed_ns`, `waited_ns` in all; and its wait within the sample,
//   `blocked_ns` and `runnable_ns`, which is in no row. Of that, `judged_ns` is in `uses`, and the
//   rest has this `rule`, `object` and `code`, in the call that it has `resumed` if any.
//   `earlier_ns` is its sleep before the trace.
// - `outside_calls[]`: The same for threads that were stopped or in a fault. All their time is in
//   `uses`.
// - `rows[].highest_ns`: The maximum, unless that is the middle of the highest bucket.
// - `rows[].cells`: Counts for 320 time buckets, 160 errnos and 32 size buckets. A negative number
//   skips that many.
//
// Each of `uses` is one process's calls of one syscall on one object: its `pid` and `start_ns`; the
// object's `kind`, `name` and `side`; a `key` like a row's; and `sums`. Those are the count,
// errors, bytes; spent, inner and wait ns; bytes read from the cache, and pages added. The detail
// in a path's key is its errno, and in an object's it is 1 for a copy's destination. A task's row
// with such a key has those sums for `(other)`.
//
// A use of the waits' kind has only a count and a wait, and may have `waker_kind` (1 an interrupt,
// 2 a process, 3 a thread of its own), `waker_pid` and `waker_comm`. Its detail is the rule's
// number, from `bpf/time/wait_rule_list.h`.
//
// Under a budget, a row of the kind `ROW_TIME` has what was measured of a call with no syscall
// probe. Its first sums are the ticks that found the task in it, its sleeps, the calls that the
// kernel counted, and the connections that may belong to an earlier sample; the sixth is its time
// asleep.
//
// Each of `profile_stacks` is a sampled stack. It has the first `shared` frames of the record
// before it, and then its own `frames`, by their places in the sample's list. Its `process` is left
// out if it is the last one's. `doing` is 0 for user code, 1 for the kernel and 2 for a sleep; `ns`
// is the time that its `samples` stand for, before the account scales it, and `thinned_ns` the part
// of a sleep's that was not itself sampled. The sample has their number, and has no stacks if a
// line of them is missing. Formats 1 and 2 have the table of `--stacks` as `stacks`.
//
// Each of `endpoints` is one program's requests at one address. Its `bands` pair a power of two of
// nanoseconds with the account of the requests that took that long: how many were explained, and
// the time of each cause. `user/subjects/requests/sample.h` numbers the kinds of work.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/groups.h"
#include "core/recording.h"
#include "core/sample.h"
#include "core/workload.h"
#include "store/fields.h"

namespace systoll {

constexpr const char* kFormatName = "systoll-recording";
constexpr std::uint64_t kFormatVersion = 3;
// Each file of a history begins so; see history/label.h.
constexpr std::string_view kLabelStart = "\x5b\x2a\x4d\x18";
// Each line after the header has its number, by which a reader knows when one is missing.
constexpr const char* kLineKey = "line";
constexpr std::size_t kLongestLine = std::size_t{8} << 20;
constexpr std::size_t kLargestSample = std::size_t{256} << 20;
constexpr int kDeepestNesting = 16;
constexpr std::size_t kMostRecords = 250'000;

struct RowRecord {
    std::string name;  // of the syscall; only for people and jq
    RowKey key = 0;
    Tally tally;  // its calibrated sums are for each call, unless `summed`
    bool summed = false;
    std::optional<std::uint64_t> max_ns;  // left out if it is the middle of the highest bucket
};

// A process or one of its threads. Names are left out while they stay the same.
struct TaskRecord {
    std::uint32_t pid = 0;
    std::optional<std::uint64_t>
        start_ns;  // left out if it is that of the last record with this pid
    std::optional<TaskId> thread;
    std::optional<std::string> comm;
    std::optional<std::string> script;
    std::optional<std::string> cgroup;
    std::optional<RuntimeNames> names;
    std::optional<Setup> setup;
    Usage usage{};
    std::vector<RowRecord> rows;
    std::vector<InFlight> in_flight;
    std::vector<InFlight> outside_calls;
    std::uint64_t exits = 0;
    std::uint64_t watched_cpu_ns = 0;
    std::uint64_t unwatched_cpu_ns = 0;
    std::uint64_t unseen_cpu_ns = 0;
    ErrorBar calls_error;
    bool exited = false;
    bool seccomp = false;
    bool spilled = false;
    bool left = false;
    bool pooled = false;
    bool gone = false;  // it was waiting in a call, and is no longer to be carried forward
};

struct UseRecord {
    TaskId process;
    RowKey key = 0;
    Object object;
    UseSums sums{};
};

struct SampleFrame {
    bool full = false;
    std::uint64_t step_ns = 0;  // by which the calls that are carried forward have aged
};

void describe(auto& io, Host& host) {
    io.field("kernel", host.kernel);
    io.field("boot_id", host.boot_id);
    io.field("cpu", host.cpu);
    io.field("cpus", host.cpus);
    io.field("page_bytes", host.page_bytes);
    io.field("pti", host.pti);
    io.field("clocksource", host.clocksource);
    io.field("hypervisor", host.hypervisor);
    io.field("seccomp", host.seccomp);
    io.field("mitigations", host.mitigations);
}

void describe(auto& io, RecordingHeader& header) {
    io.field("started_unix_s", header.started_unix_s);
    io.field("program", header.program);
    io.field("by_thread", header.by_thread);
    io.field("host", header.host);
}

void describe(auto& io, Ending& ending) {
    io.field("status", ending.status);
    io.field("cut_short", ending.cut_short);
}

void describe(auto& io, RowRecord& row) {
    io.field("name", row.name);
    io.field("key", row.key);
    describe(io, row.tally);
    io.field("summed", row.summed);
    io.field("highest_ns", row.max_ns);
}

void describe(auto& io, Object& object) {
    io.field("kind", object.kind);
    io.field("name", object.name);
    io.field("side", object.side);
    io.field("partial", object.partial);
    io.field("size", object.size);
    io.field("waker_kind", object.waker.kind);
    io.field("waker_pid", object.waker.pid);
    io.field("waker_comm", object.waker.comm);
}

void describe(auto& io, InFlight& flight) {
    io.field("call", flight.call);
    io.field("elapsed_ns", flight.elapsed_ns);
    io.field("waited_ns", flight.waited_ns);
    io.field("blocked_ns", flight.blocked_ns);
    io.field("runnable_ns", flight.runnable_ns);
    io.field("rule", flight.rule);
    std::optional<Object> object = flight.object ? std::optional(*flight.object) : std::nullopt;
    io.field("object", object);
    if (object && !flight.object) flight.object = make_object(*std::move(object));
    io.field("earlier_ns", flight.earlier_ns);
    io.field("judged_ns", flight.judged_ns);
    std::optional<Call> resumed =
        flight.resumed < CALL_COUNT ? std::optional(flight.resumed) : std::nullopt;
    io.field("resumed", resumed);
    if (resumed && *resumed < CALL_COUNT && flight.resumed == CALL_NONE) flight.resumed = *resumed;
    io.field("code", flight.code);
}

void describe(auto& io, RuntimeNames& names) {
    io.field("container", names.container);
    io.field("pod", names.pod);
}

void describe(auto& io, Setup& setup) {
    io.field("known", setup.is_known);
    io.field("binary_bytes", setup.binary_bytes);
    io.field("binary_unix_s", setup.binary_unix_s);
    io.field("limits", setup.limits);
}

void describe(auto& io, TaskRecord& task) {
    io.field("pid", task.pid);
    io.field("start_ns", task.start_ns);
    io.field("thread", task.thread);
    io.field("comm", task.comm);
    io.field("script", task.script);
    io.field("cgroup", task.cgroup);
    io.field("names", task.names);
    io.field("setup", task.setup);
    io.field("usage", task.usage);
    io.field("rows", task.rows);
    io.field("in_flight", task.in_flight);
    io.field("outside_calls", task.outside_calls);
    io.field("exits", task.exits);
    io.field("watched_cpu_ns", task.watched_cpu_ns);
    io.field("unwatched_cpu_ns", task.unwatched_cpu_ns);
    io.field("unseen_cpu_ns", task.unseen_cpu_ns);
    if (task.unwatched_cpu_ns > 0) io.field("calls_error", task.calls_error);
    io.field("exited", task.exited);
    io.field("seccomp", task.seccomp);
    io.field("spilled", task.spilled);
    io.field("left", task.left);
    io.field("pooled", task.pooled);
    io.field("gone", task.gone);
}

void describe(auto& io, UseRecord& use) {
    io.field("pid", use.process.id);
    io.field("start_ns", use.process.start_ns);
    describe(io, use.object);
    io.field("key", use.key);
    io.field("sums", use.sums);
}

void describe(auto& io, SampleFrame& frame) {
    io.field("full", frame.full);
    io.field("step_ns", frame.step_ns);
}

void describe(auto& io, Calibration& costs) {
    io.field("crossing_ns", costs.crossing_ns);
    io.field("inner_ns", costs.inner_ns);
    io.field("probe_ns", costs.probe_ns);
    io.field("bystander_ns", costs.bystander_ns);
    io.field("other_tracer", costs.other_tracer);
    io.field("crossing_low_ns", costs.crossing_low_ns);
    io.field("crossing_high_ns", costs.crossing_high_ns);
    io.field("tick_share", costs.tick_share);
}

void describe(auto& io, Coverage::Group& group) {
    io.field("detached_ns", group.detached_ns);
    io.field("estimated_events", group.estimated_events);
    if (group.estimated_events > 0) io.field("error", group.error);
}

void describe(auto& io, Coverage& coverage) {
    io.field("budget_pct", coverage.budget_pct);
    if (coverage.budget_pct == 0) return;
    io.field("windows", coverage.windows);
    io.field("put_off", coverage.is_put_off);
    io.field("carried_ns", coverage.carried_ns);
    io.field("busiest_cpu_ns", coverage.busiest_cpu_ns);
    for (const GroupName& each : kGroups) io.field(each.key, coverage.groups.at(each.group));
}

void describe(auto& io, PerfCounts& counters) {
    io.field("task_clock_ns", counters.task_clock_ns);
    io.field("cycles", counters.cycles);
    io.field("instructions", counters.instructions);
    io.field("unavailable", counters.unavailable);
}

// All but its tasks and the subjects' parts.
void describe(auto& io, Sample& sample) {
    io.field("duration_ns", sample.duration_ns);
    io.field("calibration", sample.calibration);
    io.field("coverage", sample.coverage);
    io.field("losses", sample.losses);
    io.field("bystander_calls", sample.bystander_calls);
    io.field("bystander_probe_ns", sample.bystander_probe_ns);
    io.field("self_cpu_ns", sample.self_cpu_ns);
    io.field("map_bytes", sample.map_bytes);
    io.field("cpus", sample.cpus);
    io.field("counts_io", sample.counts_io);
    io.field("platform", sample.platform);
    io.field("steal_ns", sample.steal_ns);
    io.field("counters", sample.counters);
    io.field("clocksource", sample.clocksource);
    io.field("most_folded", sample.most_folded);
}

void describe(auto& io, SeriesPoint& point) {
    io.field("end_ns", point.end_ns);
    io.field("duration_ns", point.duration_ns);
    io.field("ops", point.ops);
    io.field("kswapd_cpu_ns", point.kswapd_cpu_ns);
    io.field("evicted_pages", point.evicted_pages);
    io.field("cached_pages", point.cached_pages);
}

void describe(auto& io, Latency& latency) {
    io.field("kind", latency.kind);
    describe(io, latency.tally);
}

void describe(auto& io, Residency& residency) {
    io.field("asked", residency.asked);
    io.field("pages", residency.pages);
    io.field("start_pages", residency.start_pages);
    io.field("end_pages", residency.end_pages);
}

void describe(auto& io, PartResult::Kind& kind) {
    io.field("count", kind.count);
    io.field("bytes", kind.bytes);
    io.field("p50_ns", kind.p50_ns);
    io.field("p99_ns", kind.p99_ns);
}

void describe(auto& io, PartResult& part) {
    io.field("name", part.name);
    io.field("group", part.group);
    io.field("jobs", part.jobs);
    io.field("listed", part.is_listed);
    io.field("duration_ns", part.duration_ns);
    for (std::size_t i = 0; i < part.kinds.size(); i++)
        io.field(PartResult::kKindNames.at(i), part.kinds.at(i));
}

// All but its series, whose points have lines of their own.
void describe(auto& io, WorkloadResult& result) {
    io.field("name", result.name);
    io.field("description", result.description);
    io.field("jobs", result.jobs);
    io.field("ops", result.ops);
    io.field("bytes_per_op", result.bytes_per_op);
    io.field("ops_per_second", result.ops_per_second);
    io.field("ns_per_op", result.ns_per_op);
    io.field("calls", result.calls);
    io.field("latencies", result.latencies);
    io.field("residency", result.residency);
    io.field("counters", result.counters);
    io.field("failure", result.failure);
    io.field("ramp_ops", result.ramp_ops);
    io.field("job_results", result.job_results);
    io.field("groups", result.groups);
}

}  // namespace systoll
