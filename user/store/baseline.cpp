#include "store/baseline.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "core/rounding.h"
#include "core/subject.h"
#include "core/wait_rules.h"

namespace systoll {
namespace {

// Nothing looks at a row of a kind that a later release recorded.
bool is_valid(RowKey key) {
    const Subject* subject = subject_of(key);
    return subject == nullptr || subject->accepts(key);
}

bool is_invalid(const InFlight& flight) {
    return flight.call >= CALL_COUNT || (flight.rule != NO_RULE && !is_valid_rule(flight.rule));
}

std::uint64_t likely_max_ns(const Tally& tally) {
    return tally.time_cells().empty() ? 0 : bucket_middle_ns(tally.time_cells().back().index);
}

// Random digits are most of a recording, and these two leave out those that can be worked out.
RowRecord pack(RowKey key, const Tally& tally) {
    RowRecord row{kind_of(key) == ROW_SYSCALL ? call_label(call_of(key)) : "", key, tally, false,
                  std::nullopt};
    const std::uint64_t calls = std::max<std::uint64_t>(1, tally.sums[SUM_COUNT]);
    row.summed = std::ranges::any_of(kCalibratedSums,
                                     [&](row_sum sum) { return tally.sums[sum] % calls != 0; });
    for (const row_sum sum : kCalibratedSums) row.tally.sums[sum] /= row.summed ? 1 : calls;
    if (tally.max_ns != likely_max_ns(tally)) row.max_ns = tally.max_ns;
    row.tally.max_ns = 0;
    return row;
}

const Tally& unpack(RowRecord& row) {
    const std::uint64_t calls = std::max<std::uint64_t>(1, row.tally.sums[SUM_COUNT]);
    for (const row_sum sum : kCalibratedSums) row.tally.sums[sum] *= row.summed ? 1 : calls;
    row.tally.max_ns = row.max_ns.value_or(likely_max_ns(row.tally));
    return row.tally;
}

}  // namespace

std::uint64_t Baseline::step_to(const Sample& sample) const {
    for (const auto& [id, process] : sample.processes) {
        const auto known = known_.find({id, std::nullopt});
        if (known == known_.end() || !process.rows.empty() ||
            process.in_flight.size() != known->second.in_flight.size())
            continue;
        for (std::size_t i = 0; i < process.in_flight.size(); i++) {
            const auto& before = known->second.in_flight[i].elapsed_ns;
            const auto& now = process.in_flight[i].elapsed_ns;
            if (known->second.in_flight[i].waited_ns > 0 && process.in_flight[i].blocked_ns > 0)
                return process.in_flight[i].blocked_ns;
            if (before && now > before) return *now - *before;
        }
    }
    return 0;
}

void Baseline::age(std::uint64_t step_ns) {
    samples_++;
    for (auto& [key, known] : known_) {
        for (InFlight& flight : known.in_flight) {
            if (flight.elapsed_ns) *flight.elapsed_ns += step_ns;
            flight.blocked_ns = flight.waited_ns > 0 ? step_ns : 0;
            flight.runnable_ns = flight.judged_ns = 0;
            flight.waited_ns += flight.blocked_ns;
        }
    }
}

std::vector<TaskRecord> Baseline::changes_in(const Sample& sample, std::uint64_t step_ns) {
    age(step_ns);
    std::vector<TaskRecord> changes;
    changes.reserve(sample.processes.size());
    for (const auto& [id, process] : sample.processes) {
        note({id, std::nullopt}, process, &process, changes);
        for (const auto& [tid, thread] : process.threads) note({id, tid}, thread, nullptr, changes);
    }
    for (auto& [key, known] : known_) {
        if (known.seen_in == samples_ || known.in_flight.empty()) continue;
        known.in_flight.clear();
        TaskRecord record;
        record.gone = true;
        add_record(key, std::move(record), changes);
    }
    return changes;
}

void Baseline::note(const Key& key, const Activity& activity, const ProcessSample* process,
                    std::vector<TaskRecord>& changes) {
    Known& known = known_[key];
    known.seen_in = samples_;
    TaskRecord record;

    if (known.comm != activity.comm) record.comm = known.comm = activity.comm;
    if (process != nullptr) {
        if (known.script != process->script) record.script = known.script = process->script;
        if (known.cgroup != process->cgroup) record.cgroup = known.cgroup = process->cgroup;
        if (known.names != process->names) record.names = known.names = process->names;
        if (process->setup.is_known && known.setup != process->setup)
            record.setup = known.setup = process->setup;
        record.seccomp = process->seccomp;
        record.spilled = process->spilled;
        record.left = process->left;
        record.pooled = process->pooled;
        record.outside_calls = process->outside_calls;
    }
    const bool idle = activity.rows.empty() && activity.usage == Usage{} && !activity.exited &&
                      activity.exits == 0 && !record.spilled && !record.left && !record.pooled;
    if (idle && !record.comm && !record.script && !record.cgroup && !record.names &&
        !record.setup && known.seccomp == record.seccomp && !known.in_flight.empty() &&
        known.in_flight == activity.in_flight)
        return;
    known.seccomp = record.seccomp;
    record.in_flight = known.in_flight = activity.in_flight;
    record.usage = activity.usage;
    record.exited = activity.exited;
    record.exits = activity.exits;
    record.watched_cpu_ns = activity.watched_cpu_ns;
    record.unwatched_cpu_ns = activity.unwatched_cpu_ns;
    record.unseen_cpu_ns = activity.unseen_cpu_ns;
    record.calls_error = activity.calls_error;
    record.rows.reserve(activity.rows.size());
    for (const auto& [row_key, tally] : activity.rows) record.rows.push_back(pack(row_key, tally));
    add_record(key, std::move(record), changes);
}

void Baseline::add_record(const Key& key, TaskRecord record, std::vector<TaskRecord>& changes) {
    const auto& [process, thread] = key;
    record.pid = process.id;
    record.thread = thread;
    if (std::exchange(starts_[process.id], process.start_ns) != process.start_ns)
        record.start_ns = process.start_ns;
    changes.push_back(std::move(record));
}

Activity& Baseline::place(const Key& key, const Known& known, ProcessSample& process) {
    if (!key.second) {
        process.script = known.script;
        process.cgroup = known.cgroup;
        process.names = known.names;
        process.setup = known.setup;
        process.seccomp = known.seccomp;
    }
    Activity& activity = key.second ? process.threads[*key.second] : process;
    activity.comm = known.comm;
    activity.in_flight = known.in_flight;
    return activity;
}

void Baseline::restore(std::vector<TaskRecord> records, std::uint64_t step_ns, Sample& into) {
    age(step_ns);
    for (TaskRecord& record : records) {
        if (!std::ranges::all_of(record.rows, is_valid, &RowRecord::key) ||
            std::ranges::any_of(record.in_flight, is_invalid)) {
            throw Error("a row is of no known syscall or event");
        }
        if (record.start_ns) starts_[record.pid] = *record.start_ns;
        const Key key{{record.pid, starts_[record.pid]}, record.thread};
        Known& known = known_[key];
        known.seen_in = samples_;
        known.in_flight = std::move(record.in_flight);
        if (record.gone) continue;
        if (record.comm) known.comm = std::move(*record.comm);
        if (record.script) known.script = std::move(*record.script);
        if (record.cgroup) known.cgroup = std::move(*record.cgroup);
        if (record.names) known.names = std::move(*record.names);
        if (record.setup) known.setup = std::move(*record.setup);
        known.seccomp = record.seccomp;
        ProcessSample& process = into.processes[key.first];
        Activity& activity = place(key, known, process);
        // A task comes twice only if the line that closed a sample is missing.
        std::ranges::transform(activity.usage, record.usage, activity.usage.begin(), std::plus{});
        activity.exited |= record.exited;
        activity.exits += record.exits;
        activity.watched_cpu_ns += record.watched_cpu_ns;
        activity.unwatched_cpu_ns += record.unwatched_cpu_ns;
        activity.unseen_cpu_ns += record.unseen_cpu_ns;
        activity.calls_error += record.calls_error;
        for (RowRecord& row : record.rows) activity.rows[row.key].merge(unpack(row));
        process.spilled |= record.spilled;
        process.left |= record.left;
        process.pooled |= record.pooled;
        for (const InFlight& flight : record.outside_calls) {
            if (flight.call != CALL_NONE || !is_valid_rule(flight.rule))
                throw Error("a wait is of no known kind");
            process.outside_calls.push_back(flight);
        }
    }
    for (const auto& [key, known] : known_) {
        if (known.seen_in != samples_ && !known.in_flight.empty())
            place(key, known, into.processes[key.first]);
    }
}

}  // namespace systoll
