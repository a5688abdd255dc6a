// Decides whose windows speak for each task, and gives it its share of what they project.
#include <sys/syscall.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <utility>

#include "budget/estimator.h"
#include "budget/evidence.h"
#include "core/exited.h"

namespace systoll {
namespace {

using Seen = std::vector<const Sighting*>;

bool is_well_seen(const Seen& seen) {
    // They are in the order of their windows.
    std::size_t windows = 0;
    for (std::size_t i = 0; i < seen.size(); i++)
        windows += i == 0 || seen[i]->window != seen[i - 1]->window ? 1 : 0;
    return windows >= Evidence::kFewestWindows;
}

void extend(Seen& seen, const Seen& more) {
    seen.insert(seen.end(), more.begin(), more.end());
}

// A task of the span.
struct Member {
    Activity* activity;
    Unwatched unwatched;
    double projected = 0;     // calls
    double explained_ns = 0;  // of its time in calls between the windows
};

// Adds the calls that the span's own windows saw, and works out what is left of each counter.
Member admit(Activity& activity, const Seen& seen, std::size_t first_of_span) {
    const Usage& usage = activity.usage;
    Counters left{};
    left[kCpu] = real(usage[USAGE_CPU_NS]) - real(usage[USAGE_EVENT_PROBE_NS]);
    for (int field = 0; field < IO_FIELDS; field++)
        left.at(kReads + field) = real(usage.at(USAGE_READS + field));
    left[kSleeps] = real(usage[USAGE_VOLUNTARY_SWITCHES]);
    left[kSwitches] = left[kSleeps] + real(usage[USAGE_INVOLUNTARY_SWITCHES]);
    left[kExits] = real(usage[USAGE_EXITS]);
    for (const Sighting* sighting : seen) {
        if (sighting->window < first_of_span) continue;
        std::ranges::transform(left, sighting->counters, left.begin(), std::minus{});
        activity.watched_cpu_ns += scaled(1, sighting->counters[kCpu]);
        for (auto [key, tally] : sighting->thread->rows) {
            if (kind_of(key) != ROW_SYSCALL) continue;
            left[kCpu] -= real(tally.sums[SUM_PROBE_NS]);
            tally.estimated = true;
            tally.sums[SUM_BLOCKED_NS] = 0;  // it is measured all the time
            activity.rows[key].merge(tally);
        }
    }
    for (double& count : left) count = std::max(0.0, count);
    activity.unwatched_cpu_ns += scaled(1, left[kCpu]);
    return {&activity, {left, real(usage[USAGE_TICKS]), real(usage[USAGE_TICKS_IN_CALLS])}};
}

// Rounding the running total, not each part, keeps the many small parts from all becoming zero.
Tally part_between(const Tally& whole, double from, double to) {
    Tally part = whole;
    part.scale(to);
    Tally before = whole;
    before.scale(from);
    for (std::size_t sum = 0; sum < ROW_SUMS; sum++)
        part.sums[sum] -= std::min(part.sums[sum], before.sums[sum]);
    part.cut_off -= before.cut_off;
    for (const Cell& cell : before.cells)
        std::ranges::lower_bound(part.cells, cell.index, {}, &Cell::index)->count -= cell.count;
    part.cells.erase(std::ranges::remove(part.cells, 0U, &Cell::count).begin(), part.cells.end());
    return part;
}

// Pooled processes have correlated errors, and each also differs from the pool as one window may.
ErrorBar bar_of(const Projection& projection, double calls, std::size_t members) {
    if (members == 1) return {std::pow(projection.chance * calls, 2), projection.bias * calls};
    return {std::pow(projection.scatter * calls, 2),
            std::hypot(projection.chance, projection.bias) * calls};
}

void share_out(const Projection& projection, std::span<Member> members, const Unwatched& all) {
    const Counter counter = projection.counter;
    const std::uint64_t whole = projection.tally.sums[SUM_COUNT];
    double given = 0;
    double due = 0;
    for (Member& member : members) {
        due += all.counters.at(counter) > 0
                   ? member.unwatched.counters.at(counter) / all.counters.at(counter)
                   : 1 / real(members.size());
        if (whole > 0 && scaled(whole, due) == scaled(whole, given)) continue;
        Tally part = part_between(projection.tally, std::exchange(given, due), due);
        if (part.sums[SUM_COUNT] == 0 && part.sums[SUM_SPENT_NS] == 0) continue;
        part.unseen = part.sums[SUM_COUNT];
        part.error = bar_of(projection, real(part.unseen), members.size());
        member.projected += real(part.unseen);
        member.explained_ns += real(part.sums[SUM_CROSSING_NS] + part.sums[SUM_SPENT_NS]) -
                               real(part.sums[SUM_INNER_NS]);
        member.activity->rows[make_row_key(ROW_SYSCALL, 0, projection.call)].merge(part);
    }
}

// The kernel has counted reads or writes that no window saw. They may have been any of the family.
void add_unseen_io(Member& member, std::uint32_t number, Counter counter, Counter bytes,
                   double crossing_ns) {
    const std::uint64_t calls = scaled(1, member.unwatched.counters.at(counter));
    if (calls == 0) return;
    Tally tally;
    tally.estimated = true;
    tally.sums[SUM_COUNT] = tally.sums[SUM_UNTIMED] = tally.cut_off = tally.unseen = calls;
    tally.sums[SUM_AMOUNT] = scaled(1, member.unwatched.counters.at(bytes));
    tally.sums[SUM_CROSSING_NS] = scaled(calls, crossing_ns);
    tally.error.doubted = real(calls);
    member.explained_ns += real(tally.sums[SUM_CROSSING_NS]);
    member.activity->rows[make_row_key(ROW_SYSCALL, 0, own_call(number))].merge(tally);
}

// A burst that fell between the windows shows as ticks in calls that nothing accounts for.
double unexplained_ns(const Member& member) {
    const Unwatched& unwatched = member.unwatched;
    if (unwatched.ticks == 0) return 0;
    const double tick_ns = unwatched.counters[kCpu] / unwatched.ticks;
    const double surely = unwatched.ticks_in_calls - 2 * std::sqrt(unwatched.ticks_in_calls);
    return surely * tick_ns > 2 * member.explained_ns
               ? unwatched.ticks_in_calls * tick_ns - member.explained_ns
               : 0;
}

void estimate(std::span<Member> members, const Evidence& evidence, double crossing_ns,
              double tick_ns) {
    Unwatched all;
    for (const Member& member : members) all += member.unwatched;
    if (are_ticks_fair(all.ticks, tick_ns, all.counters[kCpu]))
        all.counters[kInCalls] = all.counters[kCpu] * all.ticks_in_calls / all.ticks;
    const std::vector<Projection> projections = evidence.project(all);
    for (const Projection& projection : projections) share_out(projection, members, all);
    const std::optional<Projection> sum = evidence.project_sum(projections, all);
    for (Member& member : members) {
        if (sum) member.activity->calls_error += bar_of(*sum, member.projected, members.size());
        if (!evidence.has_seen(kReads))
            add_unseen_io(member, SYS_read, kReads, kReadBytes, crossing_ns);
        if (!evidence.has_seen(kWrites))
            add_unseen_io(member, SYS_write, kWrites, kWriteBytes, crossing_ns);
        member.activity->unseen_cpu_ns += scaled(
            1, evidence.is_empty() ? member.unwatched.counters[kCpu] : unexplained_ns(member));
    }
}

class Estimator {
public:
    Estimator(Sample& span, const Sightings& sightings, bool by_thread)
        : span_(span),
          first_(sightings.earlier),
          tick_ns_(sightings.tick_ns),
          by_thread_(by_thread) {
        for (std::size_t index = 0; index < sightings.windows.size(); index++)
            gather(sightings.windows[index], index);
    }

    void run() {
        for (const auto& [id, process] : span_.processes)
            processes_[id].program = TaskId::exited(process.comm, process.cgroup);
        for (const auto& [id, process] : processes_)
            extend(programs_[process.program].seen(is_well_seen(process.seen)), process.seen);
        fold_short_lived();
        for (auto& [id, process] : span_.processes) estimate_process(id, process);
        for (auto& [name, program] : programs_) {
            if (!program.members.empty())
                estimate(program.members, Evidence(program.evidence(), first_), crossing_ns(),
                         tick_ns_);
        }
    }

private:
    struct Process {
        TaskId program;
        Seen seen;
        std::map<TaskId, Seen> threads;
    };

    // The processes of one name in one cgroup. Those that the windows seldom catch pool what was
    // seen of them.
    struct Program {
        Seen of_rare;
        Seen of_others;
        std::vector<Member> members;

        Seen& seen(bool well) { return well ? of_others : of_rare; }
        [[nodiscard]] const Seen& evidence() const { return of_rare.empty() ? of_others : of_rare; }
    };

    [[nodiscard]] double crossing_ns() const { return span_.calibration.crossing_ns; }

    void gather(const Window& window, std::size_t index) {
        for (const auto& [id, seen] : window.seen.processes) {
            for (const auto& [tid, thread] : seen.threads) {
                Process& process = processes_[id];
                process.program = TaskId::exited(seen.comm, seen.cgroup);
                process.seen.push_back(&sightings_.emplace_back(window, index, thread));
                if (by_thread_) process.threads[tid].push_back(process.seen.back());
                if (index < first_) continue;
                ProcessSample& into = span_.processes[id];
                if (into.comm.empty()) into.comm = seen.comm;
                if (into.script.empty()) into.script = seen.script;
                if (into.cgroup.empty()) into.cgroup = seen.cgroup;
                if (by_thread_ && into.threads[tid].comm.empty())
                    into.threads[tid].comm = thread.comm;
            }
        }
    }

    // Any one of them could only be given the average of them all.
    void fold_short_lived() {
        std::map<TaskId, std::vector<TaskId>> by_program;
        for (const auto& [id, process] : span_.processes) {
            if (process.exited && id.id != 0 && !is_well_seen(processes_[id].seen))
                by_program[processes_[id].program].push_back(id);
        }
        for (const auto& [program, ids] : by_program) {
            if (ids.size() < 2 && !span_.processes.contains(span_.processes[ids[0]].exited_id()))
                continue;
            for (const TaskId id : ids) {
                Process& folded = processes_[fold_process(span_, id)];
                folded.program = program;
                extend(folded.seen, processes_[id].seen);
                folded.threads.merge(processes_[id].threads);
            }
        }
    }

    void estimate_process(TaskId id, ProcessSample& sample) {
        Process& process = processes_[id];
        Program& program = programs_[process.program];
        const bool stands_alone = id.is_overflow() || (id.id != 0 && is_well_seen(process.seen));
        Member whole = admit(sample, process.seen, first_);
        if (stands_alone) {
            estimate({&whole, 1}, Evidence(process.seen, first_), crossing_ns(), tick_ns_);
        } else {
            program.members.push_back(whole);
        }
        std::vector<Member> rare;
        for (auto& [tid, thread] : sample.threads) {
            const Seen& seen = process.threads[tid];
            Member member = admit(thread, seen, first_);
            if (is_well_seen(seen)) {
                estimate({&member, 1}, Evidence(seen, first_), crossing_ns(), tick_ns_);
            } else {
                rare.push_back(member);
            }
        }
        if (rare.empty()) return;
        Seen of_rare;
        for (const auto& [tid, seen] : process.threads) {
            if (!is_well_seen(seen)) extend(of_rare, seen);
        }
        estimate(rare, Evidence(of_rare, first_), crossing_ns(), tick_ns_);
    }

    Sample& span_;
    std::size_t first_;
    double tick_ns_;
    bool by_thread_;
    std::deque<Sighting> sightings_;
    std::map<TaskId, Process> processes_;
    std::map<TaskId, Program> programs_;
};

}  // namespace

void estimate_calls(Sample& span, const Sightings& sightings, bool by_thread) {
    Estimator(span, sightings, by_thread).run();
    span.coverage.windows = sightings.of_span().size();
}

}  // namespace systoll
