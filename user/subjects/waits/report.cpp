#include "subjects/waits/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/clock.h"
#include "base/text.h"
#include "core/uses.h"
#include "subjects/devices/report.h"

namespace systoll {
namespace {

constexpr std::uint64_t kStuckNs = kSecond;
constexpr std::size_t kLongestName = 72;

// Held up comes first, and idle last.
int urgency_of(Rule rule) {
    return is_held_up(rule) ? 2 : is_idle(rule) ? 0 : 1;
}

ObjectRef named(const ObjectRef& object) {
    return object && !object->kind.empty() ? object : nullptr;
}

std::uint64_t name_hash_of(const ObjectRef& object) {
    return named(object) ? hash_of(object->kind, object->name, object->side) : 0;
}

// Finds the program of a waker, which may since have died and been folded with its namesakes.
class Programs {
public:
    explicit Programs(const Interval& interval) {
        for (const ProgramRow& program : interval.programs) {
            for (const ProcessRow* member : program.members) {
                if (member->id.id != 0) by_pid_[member->id.id] = &program;
                if (member->id.is_exited_group()) dead_by_name_.emplace(member->comm, &program);
            }
        }
    }

    [[nodiscard]] const ProgramRow* of(const Waker& waker, const ProgramRow& sleeper) const {
        if (waker.kind != WAKER_PROCESS) return waker.kind == WAKER_THREAD ? &sleeper : nullptr;
        if (const auto found = by_pid_.find(waker.pid); found != by_pid_.end())
            return found->second;
        const auto dead = dead_by_name_.find(waker.comm);
        return dead != dead_by_name_.end() ? dead->second : nullptr;
    }

private:
    std::unordered_map<std::uint32_t, const ProgramRow*> by_pid_;
    std::unordered_map<std::string, const ProgramRow*> dead_by_name_;
};

class ProgramWaits {
public:
    ProgramWaits(WaitReport& report, const ProgramRow& program, const Programs& programs,
                 const CallFilter& filter)
        : report_(report), program_(program), programs_(programs), filter_(filter) {}

    void add(const ProcessRow& member, const ProcessSample& process) {
        for_each_use(process, [&](RowKey key, const ObjectRef& object, const UseSums& sums) {
            if (kind_of(key) == ROW_WAIT) add(key, object, sums[USE_COUNT], sums[USE_WAIT_NS]);
        });
        add(wait_key(RULE_RUN_QUEUE, CALL_NONE), nullptr,
            process.usage[USAGE_VOLUNTARY_SWITCHES] + process.usage[USAGE_INVOLUNTARY_SWITCHES],
            process.usage[USAGE_RUNNABLE_NS]);
        stuck_places_.clear();
        for (const InFlight& flight : process.outside_calls) {
            if (filter_.picks_all()) note_if_stuck(member, flight);
        }
        for (const InFlight& flight : process.in_flight) {
            if (flight.rule == NO_RULE || !filter_.picks(flight.call)) continue;
            WaitRow* row =
                add(wait_key(flight.rule, flight.call), flight.object, 1, flight.unjudged_ns());
            if (row != nullptr) row->unfinished_ns += flight.unjudged_ns();
            note_if_stuck(member, flight);
        }
        for (const auto& [place, ns] : std::exchange(of_member_, {})) {
            WaitRow& row = report_.rows[place];
            if (ns <= row.longest_ns) continue;
            row.longest = member.id;
            row.longest_ns = ns;
        }
    }

private:
    WaitRow* add(RowKey key, const ObjectRef& object, std::uint64_t count, std::uint64_t ns) {
        const Call call = call_of(key);
        if (ns == 0 || !(call < CALL_COUNT ? filter_.picks(call) : filter_.picks_all()))
            return nullptr;
        const auto [place, is_new] =
            places_.try_emplace({name_hash_of(object), key}, report_.rows.size());
        if (is_new) report_.rows.push_back({&program_, call, named(object), detail_of(key)});
        WaitRow& row = report_.rows[place->second];
        row.count += count;
        row.wait_ns += ns;
        of_member_[place->second] += ns;
        if (object && object->waker.kind != WAKER_UNKNOWN)
            add_waker(place->second, object->waker, count, ns);
        return &row;
    }

    void add_waker(std::size_t row, const Waker& waker, std::uint64_t count, std::uint64_t ns) {
        std::vector<WakerRow>& wakers = report_.rows[row].wakers;
        const ProgramRow* program = programs_.of(waker, program_);
        const auto [place, is_new] =
            waker_places_.try_emplace({row, waker.kind, program, waker.comm}, wakers.size());
        if (is_new) wakers.push_back({waker, program});
        WakerRow& known = wakers[place->second];
        known.count += count;
        known.wait_ns += ns;
        if (ns <= known.own_ns) return;
        known.waker = waker;
        known.own_ns = ns;
    }

    void note_if_stuck(const ProcessRow& member, const InFlight& flight) {
        const std::uint64_t age_ns = flight.earlier_ns + flight.waited_ns;
        if (flight.earlier_ns == 0 && age_ns < kStuckNs) return;
        const auto [place, is_new] = stuck_places_.try_emplace(
            {hash_of(flight.object), wait_key(flight.rule, flight.call)}, report_.stuck.size());
        if (is_new)
            report_.stuck.push_back({&member, &program_, flight.call, flight.object, flight.rule});
        StuckRow* row = &report_.stuck[place->second];
        row->threads++;
        row->age_ns = std::max(row->age_ns, age_ns);
        row->predates_trace |= flight.earlier_ns > 0;
    }

    WaitReport& report_;
    const ProgramRow& program_;
    const Programs& programs_;
    const CallFilter& filter_;
    std::map<Uses::key_type, std::size_t> places_;
    std::map<Uses::key_type, std::size_t> stuck_places_;  // of the process in hand
    std::map<std::tuple<std::size_t, std::uint32_t, const ProgramRow*, std::string>, std::size_t>
        waker_places_;
    std::map<std::size_t, std::uint64_t> of_member_;
};

// A call's time in the device, and its time awake, are shared out among its waits for a disk.
void add_device_time(std::span<WaitRow> rows, const ProgramRow& program,
                     const std::map<Call, double>& device_ns) {
    std::map<Call, double> waited_ns;
    for (const WaitRow& row : rows)
        waited_ns[row.call] += cause_of_rule(row.rule) == CAUSE_DISK ? real(row.wait_ns) : 0;
    const std::vector<SyscallRow>& syscalls = program.sum->syscalls;
    for (WaitRow& row : rows) {
        const auto found = device_ns.find(row.call);
        // An asynchronous request is made in one call, and awaited in another.
        if (cause_of_rule(row.rule) != CAUSE_DISK || found == device_ns.end()) continue;
        const double share = real(row.wait_ns) / waited_ns[row.call];
        row.device_ns = whole(share * found->second);
        const auto calls = std::ranges::find(syscalls, row.call, &SyscallRow::call);
        if (calls == syscalls.end()) continue;
        const double awake_ns = calls->costs.cpu_cost_ns() + calls->costs.sum(SUM_RUNNABLE_NS);
        row.call_ns = whole(real(row.wait_ns) + share * awake_ns);
    }
}

}  // namespace

std::string WakerRow::comm() const {
    return waker.kind == WAKER_THREAD ? program->sum->comm : waker.comm;
}

std::string WakerRow::label() const {
    if (waker.kind == WAKER_INTERRUPT) return "(interrupt)";
    if (waker.kind == WAKER_THREAD) return "thread " + waker.comm;
    return program != nullptr ? program->name : waker.comm;
}

std::string WaitRow::place() const {
    std::string text = call < CALL_COUNT ? call_label(call) : "";
    if (!object) return text;
    return fmt::format("{}{}{}", text, text.empty() ? "" : " on ",
                       clip_front(printable(object->label()), kLongestName));
}

WaitReport report_waits(const Sample& sample, const View& view, const Interval& interval) {
    WaitReport report;
    const Programs programs(interval);
    for (const ProgramRow& program : interval.programs) {
        const std::size_t first = report.rows.size();
        ProgramWaits waits(report, program, programs, view.filter);
        for (const ProcessRow* member : program.members)
            waits.add(*member, sample.processes.at(member->id));
        add_device_time(std::span(report.rows).subspan(first), program,
                        device_time_by_call(sample, program));
    }
    for (WaitRow& row : report.rows)
        std::ranges::sort(row.wakers, std::greater{}, &WakerRow::wait_ns);
    std::ranges::sort(report.rows, std::greater{}, [](const WaitRow& row) {
        return std::pair(urgency_of(row.rule), row.wait_ns);
    });
    std::ranges::sort(report.stuck, std::greater{}, [](const StuckRow& row) {
        return std::pair(urgency_of(row.rule), row.age_ns);
    });
    return report;
}

}  // namespace systoll
