#include "subjects/syscalls/findings.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "subjects/objects/report.h"

namespace systoll {
namespace {

constexpr double kFewestCalls = 1000;
// Of the span: anything that takes less CPU time is not worth anyone's attention.
constexpr double kLeastShareOfSpan = 0.005;
constexpr double kHighTollPct = 20;
constexpr std::uint32_t kSmallIoCells = 9;  // up to 511 bytes
constexpr double kLargeIoBytes = 32768;
constexpr double kGoodBatch = 32;
constexpr double kShortestStarvationNs = 100 * kMillisecond;

// Some of a program's syscalls, added up.
struct Calls {
    std::vector<std::string> names;
    std::vector<Call> calls;
    double count = 0;
    double amount = 0;
    double crossing_ns = 0;
    double cpu_ns = 0;

    // A part of a row is taken to be its cheapest calls, so that a gain errs low.
    void add(const SyscallRow& row, double share = 1) {
        names.push_back(call_label(row.call));
        calls.push_back(row.call);
        count += share * row.costs.sum(SUM_COUNT);
        crossing_ns += share * row.costs.sum(SUM_CROSSING_NS);
        cpu_ns += row.costs.cheapest_cpu_cost_ns(share);
    }
    [[nodiscard]] std::string text() const {
        return fmt::format("{} {} calls", format_count(std::round(count)), join(names, " and "));
    }
};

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

class Examiner {
public:
    Examiner(const Interval& interval, const ProgramRow& program, Findings& findings)
        : interval_(interval),
          program_(program),
          process_(*program.sum),
          costs_(program.costs()),
          findings_(findings) {}

    void high_toll() {
        const Figure toll = costs_.toll_pct();
        const double crossing_ns = costs_.sum(SUM_CROSSING_NS);
        const bool large_io =
            real(costs_.bytes.value_or(0)) >= kLargeIoBytes * costs_.sum(SUM_COUNT);
        if (toll < kHighTollPct || large_io || !matters(costs_.sum(SUM_COUNT), crossing_ns)) return;
        const double busy_ns =
            *costs_.cpu_ns + costs_.probe_ns + real((*costs_.usage)[USAGE_RUNNABLE_NS]);
        // It may have lived for only a part of the span.
        const bool never_waits =
            std::max(costs_.sum(SUM_BLOCKED_NS), real(costs_.longest_in_flight_ns.value_or(0))) <
            0.2 * busy_ns;
        const bool cpu_bound = busy_ns >= 0.8 * real(interval_.duration_ns) || never_waits;
        const Whereabouts where = whereabouts_of(interval_, program_, std::array{busiest()});
        raise("high-toll", crossing_ns, crossing_ns * (1 - 1 / kGoodBatch),
              fmt::format("spends {} of its CPU time crossing into the kernel, mostly for {}{}. {}",
                          format_percent(*toll), call_label(busiest()), where.text,
                          cpu_bound ? "It is CPU-bound, so that costs throughput"
                                    : "It mostly waits, so that costs CPU but little throughput"),
              "Make fewer calls: batch, buffer or cache them. --stacks shows where they are made",
              where);
    }

    void small_io() {
        Calls small;
        for (const SyscallRow& row : process_.syscalls) {
            const Sizes sizes = sizes_of(row.costs);
            if (sizes.small < kFewestCalls / 2 || sizes.small < 0.9 * sizes.all) continue;
            small.add(row, sizes.small / std::max(sizes.all, row.costs.sum(SUM_COUNT)));
            small.amount += sizes.small_bytes;
        }
        if (!matters(small.count, small.cpu_ns)) return;
        const double bytes = small.amount / small.count;
        const Whereabouts where = whereabouts_of(interval_, program_, small.calls);
        raise("small-io", small.cpu_ns, small.cpu_ns * std::max(0.0, 1 - bytes / 65536),
              fmt::format("made {} of {} on average{}", small.text(), format_bytes(bytes),
                          where.text),
              "Buffer them to 64 KiB, or gather them with readv and writev; on a socket, pipeline "
              "the requests",
              where);
    }

    void unbatched_async() {
        Calls submits;
        Calls all;
        for (const SyscallRow& row : process_.syscalls) {
            const std::string& name = call_name(row.call);
            const bool submits_io = name == "io_submit" || name == "io_uring_enter";
            if (submits_io) {
                submits.add(row);
                submits.amount += row.costs.sum(SUM_AMOUNT);
            }
            if (submits_io || name == "io_getevents" || name == "io_pgetevents") all.add(row);
        }
        if (submits.amount < 0.25 * submits.count || submits.amount > 1.5 * submits.count ||
            !matters(submits.count, all.cpu_ns))
            return;
        raise(
            "unbatched-async", all.crossing_ns, all.crossing_ns * (1 - 1 / kGoodBatch),
            fmt::format("submitted {:.1f} I/O in each of {}, and crossed {:.1f} times for each I/O",
                        submits.amount / submits.count, submits.text(), all.count / submits.amount),
            "Submit and reap about 32 at a time (in fio, iodepth_batch_submit and "
            "iodepth_batch_complete_min)");
    }

    void error_loops() {
        for (const SyscallRow& row : process_.syscalls) {
            const double errors = row.costs.sum(SUM_ERRORS);
            const double share = errors / std::max({1.0, errors, row.costs.sum(SUM_COUNT)});
            const double cost_ns = row.costs.cheapest_cpu_cost_ns(share);
            if (share < 0.75 || !matters(errors, cost_ns)) continue;
            const std::vector<NamedCount> errnos = row.costs.errnos();
            const std::string name = std::ranges::max_element(errnos, {}, &NamedCount::count)->name;
            const Whereabouts where =
                whereabouts_of(interval_, program_, std::array{row.call}, USE_ERRORS);
            raise("error-loop", cost_ns, cost_ns,
                  fmt::format("failed in {} of its {} {} calls, mostly with {}{}",
                              format_percent(100 * share), format_count(row.costs.sum(SUM_COUNT)),
                              call_label(row.call), name, where.text),
                  name == "EAGAIN"
                      ? "Wait for readiness with poll or epoll, in place of trying again"
                  : name == "ENOENT" ? "Shorten the search path, or remember what is absent"
                                     : "Fix the cause, or back off between tries",
                  where);
        }
    }

    void clock_fallback() {
        Calls reads;
        for (const SyscallRow& row : process_.syscalls) {
            if (call_name(row.call) == "gettimeofday") {
                reads.add(row);
            } else if ((call_traits(row.call) & TRAIT_CLOCK) != 0 &&
                       row.costs.sum(SUM_AMOUNT) > 0) {
                reads.add(row, row.costs.sum(SUM_AMOUNT) / std::max(1.0, row.costs.sum(SUM_COUNT)));
            }
        }
        if (!matters(reads.count, reads.cpu_ns)) return;
        const std::string& source = interval_.clocksource;
        const char* remedy =
            "Use a clocksource that the vDSO can read, such as tsc; see "
            "/sys/devices/system/clocksource";
        if (source == "tsc")
            remedy =
                "The vDSO can read that one, so call the C library in place of the raw syscall";
        if (source == "kvm-clock" || source == "xen" || source == "arch_sys_counter")
            remedy =
                "systoll calibrate says whether the vDSO can read that one here. If so, call the C "
                "library in place of the raw syscall; if not, change the clocksource";
        raise("clock-fallback", reads.cpu_ns, reads.cpu_ns,
              fmt::format(
                  "made {} that the vDSO should serve with no crossing; the clocksource is {}",
                  reads.text(), source.empty() ? "unknown" : source),
              remedy);
    }

private:
    [[nodiscard]] bool matters(double calls, double cost_ns) const {
        return calls >= kFewestCalls &&
               cost_ns >= kLeastShareOfSpan * real(interval_.duration_ns) &&
               cost_ns >= 0.03 * *costs_.cpu_ns;
    }

    [[nodiscard]] Call busiest() const {
        return std::ranges::max_element(process_.syscalls, {},
                                        [](const SyscallRow& row) { return row.costs.calls(); })
            ->call;
    }

    void raise(std::string_view id, double cost_ns, double gain_ns, std::string evidence,
               std::string remedy, const Whereabouts& where = {}) {
        Finding& finding = add_finding(findings_, id, program_, cost_ns);
        finding.evidence = std::move(evidence);
        finding.remedy = std::move(remedy);
        finding.object = where.object;
        finding.gain_ns = gain_ns;
        finding.gain_pct = std::min(100.0, 100 * gain_ns / std::max(1.0, *costs_.cpu_ns));
    }

    const Interval& interval_;
    const ProgramRow& program_;
    const ProcessRow& process_;
    const Costs& costs_;
    std::vector<Finding>& findings_;
};

void find_starvation(const Interval& interval, const ProgramRow& program, Findings& findings) {
    const ProcessRow& process = *program.sum;
    const Usage& usage = *process.costs.usage;
    const double span_ns = real(interval.duration_ns);
    const double runnable_ns = real(usage[USAGE_RUNNABLE_NS]);
    const double cpu_ns = real(usage[USAGE_CPU_NS]);
    // The cgroup's figure is summed over CPUs and over all its processes. A throttled thread is
    // runnable, so this process's part is at most its own wait for a CPU.
    const double throttled_ns = std::min(runnable_ns, real(usage[USAGE_THROTTLED_NS]));
    const bool throttled = cpu_ns >= span_ns / 50 && throttled_ns >= 0.2 * (cpu_ns + runnable_ns);
    const bool queued = runnable_ns >= 0.3 * span_ns && runnable_ns >= 1.5 * cpu_ns;
    if ((!throttled && !queued) || runnable_ns < kShortestStarvationNs) return;
    Finding& finding = add_finding(findings, "cpu-starved", program, runnable_ns);
    finding.evidence = fmt::format(
        "ran for {} and waited {} for a CPU, not for a device; its cgroup{} was {}",
        format_time(*process.costs.cpu_ns), format_time(runnable_ns),
        process.cgroup.empty() ? "" : " " + process.cgroup,
        throttled_ns > 0 ? "throttled for up to " + format_time(throttled_ns) + " of that"
                         : "not throttled");
    finding.remedy = throttled
                         ? "Raise the cgroup's CPU limit (cpu.max), or run fewer threads in it"
                         : "Give it more CPUs or a higher weight, or move its rivals";
}

}  // namespace

void find_in_syscalls(const Interval& interval, const ProgramRow& program, Findings& findings) {
    find_starvation(interval, program, findings);
    // An estimate that could be out by its whole size is no evidence.
    if (real(program.costs().calls()) < kFewestCalls || program.costs().error_pct() >= 100) return;
    Examiner examiner(interval, program, findings);
    examiner.high_toll();
    examiner.small_io();
    examiner.unbatched_async();
    examiner.error_loops();
    examiner.clock_fallback();
}

}  // namespace systoll
