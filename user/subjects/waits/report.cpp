#include "subjects/waits/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "account/account.h"
#include "base/clock.h"
#include "base/text.h"
#include "subjects/devices/report.h"

namespace systoll {
namespace {

constexpr std::uint64_t kStuckNs = kSecond;
constexpr std::size_t kLongestName = 72;

// Held up comes first, and idle last.
int urgency_of(Rule rule) {
    return is_held_up(rule) ? 2 : is_idle(rule) ? 0 : 1;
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

    void add_waits() {
        std::map<std::pair<std::size_t, TaskId>, std::uint64_t> by_process;
        for (const Leaf& leaf : program_.account->leaves()) {
            if (leaf.rule != NO_RULE && picks(leaf.call))
                by_process[{add(leaf), leaf.process}] += scaled(1, leaf.ns);
        }
        for (const auto& [key, ns] : by_process) {
            WaitRow& row = report_.rows[key.first];
            if (ns <= row.longest_ns) continue;
            row.longest = key.second;
            row.longest_ns = ns;
        }
    }

    void add_stuck(const ProcessRow& member, const ProcessSample& process) {
        stuck_places_.clear();
        for (const auto* flights : {&process.outside_calls, &process.in_flight}) {
            for (const InFlight& flight : *flights) {
                if (flight.rule != NO_RULE && picks(flight.call)) note_if_stuck(member, flight);
            }
        }
    }

private:
    [[nodiscard]] bool picks(Call call) const {
        return call < CALL_COUNT ? filter_.picks(call) : filter_.picks_all();
    }

    // Returns the place of its row.
    std::size_t add(const Leaf& leaf) {
        const auto [place, is_new] = places_.try_emplace(
            {name_hash_of(leaf.object), wait_key(leaf.rule, leaf.call)}, report_.rows.size());
        if (is_new) report_.rows.push_back({&program_, leaf.call, named(leaf.object), leaf.rule});
        WaitRow& row = report_.rows[place->second];
        const std::uint64_t ns = scaled(1, leaf.ns);
        row.count += leaf.count;
        row.wait_ns += ns;
        row.unfinished_ns += leaf.is_unfinished ? ns : 0;
        row.unfinished += leaf.is_unfinished ? leaf.count : 0;
        if (leaf.object && leaf.object->waker.kind != WAKER_UNKNOWN)
            add_waker(place->second, leaf.object->waker, leaf.count, ns);
        return place->second;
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
        const std::uint64_t age_ns = flight.age_ns();
        if (flight.earlier_ns == 0 && age_ns < kStuckNs) return;
        const auto [place, is_new] = stuck_places_.try_emplace(
            {hash_of(flight.object) + std::hash<std::string>{}(flight.code),
             wait_key(flight.rule, flight.wait_call())},
            report_.stuck.size());
        if (is_new)
            report_.stuck.push_back({&member, &program_, flight.wait_call(), flight.object,
                                     flight.rule, 0, 0, false, flight.code});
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
        waits.add_waits();
        for (const ProcessRow* member : program.members)
            waits.add_stuck(*member, sample.processes.at(member->id));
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
