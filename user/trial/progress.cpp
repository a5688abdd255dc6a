#include "trial/progress.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "subjects/objects/report.h"
#include "subjects/rings/report.h"

namespace systoll {
namespace {

using enum ProgressChoice::Kind;

// With less of the calls that move bytes, no one object stands for the program.
constexpr double kLeastMainShare = 0.1;
constexpr std::size_t kMostSuggested = 5;

// More of these means more waiting, not more work.
bool polls(Call call) {
    const std::uint8_t kind = call_class(call);
    const std::string& name = call_name(call);
    return kind == CLASS_SLEEP || kind == CLASS_FUTEX || kind == CLASS_POLL ||
           kind == CLASS_SELECT || kind == CLASS_EVENT_LOOP || kind == CLASS_RING ||
           kind == CLASS_AWAIT_CHILD || kind == CLASS_AWAIT_SIGNAL ||
           (call_traits(call) & TRAIT_CLOCK) != 0 || name == "sched_yield" ||
           name == "gettimeofday" || name == "time";
}

// Not an eventfd or a timer, which only carry signals.
bool carries_data(const Object& object) {
    return object.kind != "anonymous";
}

struct Traffic {
    ObjectRef object;
    std::uint64_t calls = 0;
};

// The busiest first. Programs that share an object are added up.
std::vector<Traffic> traffic_in(const Interval& survey) {
    std::map<std::uint64_t, Traffic> by_object;
    if (const Maybe<ObjectReport>& report = survey.of<ObjectReport>()) {
        for (const ObjectRow& row : report->objects) {
            if (row.total.sums[USE_BYTES] == 0 || (row.object && !carries_data(*row.object)))
                continue;
            by_object.try_emplace(hash_of(row.object), Traffic{row.object}).first->second.calls +=
                std::min(row.total.moving_calls, row.total.sums[USE_BYTES]);
        }
    }
    std::vector<Traffic> traffic;
    traffic.reserve(by_object.size());
    for (const auto& [hash, each] : by_object) traffic.push_back(each);
    std::ranges::sort(traffic, std::greater{}, &Traffic::calls);
    return traffic;
}

std::uint64_t calls_in(const std::vector<Traffic>& traffic) {
    std::uint64_t calls = 0;
    for (const Traffic& each : traffic) calls += each.calls;
    return calls;
}

ProgressMeasure of_bytes(const ObjectRef& object, bool by_calls) {
    ProgressMeasure progress{{{}, object}, "", by_calls ? "call" : "byte"};
    for (Call call = 0; call < CALL_COUNT; call++) {
        if ((call_traits(call) & TRAIT_BYTES) != 0)
            progress.plan.rules[call] = by_calls ? PROGRESS_MOVING : PROGRESS_RESULT;
    }
    progress.name = fmt::format("{} on {}", by_calls ? "reads and writes" : "bytes",
                                object ? object->label() : "any file or socket");
    return progress;
}

ProgressMeasure of_ring() {
    return {{.rules = {}, .object = {}, .counts_ring = true},
            "completed io_uring operations",
            "operation"};
}

ProgressMeasure of_syscall(const std::string& name) {
    const bool reaps = name == "io_getevents" || name == "io_pgetevents";
    ProgressMeasure progress{{},
                             reaps ? "completed AIO operations" : name + " calls that succeed",
                             reaps ? "operation" : "call"};
    for (Call call = 0; call < CALL_COUNT; call++) {
        if (call_name(call) != name) continue;
        if (polls(call))
            throw Error::usage(name + " only waits or polls, so its calls are not progress",
                               "name a call that does the work, or write bytes");
        const bool moves = (call_traits(call) & TRAIT_BYTES) != 0;
        progress.plan.rules[call] = reaps   ? PROGRESS_RESULT
                                    : moves ? PROGRESS_MOVING
                                            : PROGRESS_SUCCESS;
    }
    if (progress.plan.rules.empty())
        throw Error::usage(
            fmt::format("'{}' is no measure of progress", name),
            "write bytes, calls, bytes:OBJECT, calls:OBJECT, ring, or a syscall's name");
    return progress;
}

ObjectRef object_called(const std::string& name, const std::vector<Traffic>& traffic) {
    std::vector<std::string> used;
    for (const auto& [object, calls] : traffic) {
        if (object && (object->name == name || object->label() == name)) return object;
        if (object && used.size() < kMostSuggested) used.push_back(object->name);
    }
    throw Error(fmt::format("the targets moved no bytes on {} while they were watched", name),
                used.empty() ? "try again while they are busy" : "they used " + join(used, ", "));
}

std::uint64_t successes_of(const SyscallRow& row) {
    const auto& sums = row.costs.tally.sums;
    if (polls(row.call) || (call_traits(row.call) & TRAIT_BYTES) != 0) return 0;
    return sums[SUM_COUNT] - std::min(sums[SUM_COUNT], sums[SUM_ERRORS]);
}

std::uint64_t ring_operations_in(const Interval& survey) {
    std::uint64_t operations = 0;
    if (const Maybe<RingReport>& report = survey.of<RingReport>()) {
        for (const RingProgramRow& row : report->programs) operations += row.operations;
    }
    return operations;
}

}  // namespace

ProgressChoice ProgressChoice::parse(const std::string& text) {
    const std::size_t colon = text.find(':');
    const std::string word = lowercase(trim(text.substr(0, colon)));
    const std::string object = colon != std::string::npos ? text.substr(colon + 1) : "";
    if (word == "bytes" || word == "calls") return {word == "bytes" ? kBytes : kCalls, object};
    if (word == "ring" && object.empty()) return {kRing};
    (void)of_syscall(object.empty() ? word : text);
    return {kSyscall, word};
}

ProgressMeasure choose_progress(const Interval& survey, const ProgressChoice& choice,
                                const std::function<bool(const Object&)>& is_lasting) {
    if (choice.kind == kRing) return of_ring();
    if (choice.kind == kSyscall) return of_syscall(choice.name);
    const std::vector<Traffic> traffic = traffic_in(survey);
    if (!choice.name.empty())
        return of_bytes(object_called(choice.name, traffic), choice.kind == kCalls);
    const std::uint64_t moving = calls_in(traffic);
    if (choice.kind == kAny) {
        if (ring_operations_in(survey) > moving) return of_ring();
        // A program that hardly reads or writes does its work with some other call.
        const auto other = std::ranges::max_element(survey.syscalls, {}, successes_of);
        if (other != survey.syscalls.end() &&
            kLeastMainShare * real(successes_of(*other)) > real(moving))
            return of_syscall(call_name(other->call) == "io_submit" ? "io_getevents"
                                                                    : call_name(other->call));
    }
    const bool has_main = !traffic.empty() && traffic[0].object &&
                          real(traffic[0].calls) >= kLeastMainShare * real(moving) &&
                          is_lasting(*traffic[0].object);
    return of_bytes(has_main ? traffic[0].object : nullptr, choice.kind == kCalls);
}

}  // namespace systoll
