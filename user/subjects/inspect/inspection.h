// What --stacks and --slow add. The profile gives the stacks as a report is made.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/sample.h"
#include "inspect_abi.h"

namespace systoll {

constexpr std::size_t kMostSlowCalls = 1000;

struct Stack {
    std::string comm;
    Call call = 0;
    std::string caller;  // the innermost function that is not the C library's or a syscall wrapper
    std::string frames;  // the outermost first, with semicolons between
    bool cut = false;    // its outer frames are missing

    auto operator<=>(const Stack&) const = default;
};

struct SlowCall {
    std::uint64_t at_ns = 0;  // when it began, since tracing did
    std::uint32_t pid = 0;
    std::uint32_t tid = 0;
    std::string comm;
    Call call = 0;
    std::uint32_t error = 0;
    std::uint64_t cost_ns = 0;
    std::uint64_t blocked_ns = 0;
    std::uint64_t runnable_ns = 0;
    std::uint64_t stall_ns = 0;  // overlaps the others
    std::optional<std::uint32_t> fd;
    std::string object;   // a path, or the kind of thing
    Rule rule = NO_RULE;  // of its wait

    [[nodiscard]] bool was_idle() const {
        return is_idle(rule) &&
               (wait_class_of(call) == CLASS_SLEEP || 2 * (blocked_ns + runnable_ns) > cost_ns);
    }
};

struct Inspection {
    bool has_stacks = false;
    bool weighs_held = false;               // by time held up, in place of CPU time
    std::map<Stack, std::uint64_t> stacks;  // the time that each stands for
    std::uint64_t slow_ns = 0;              // the threshold; 0 if slow calls were not asked for
    std::vector<SlowCall> slow_calls;
    std::uint64_t unlisted = 0;  // slow calls that gave way to slower ones
    // Why each is absent, though it was asked for.
    std::string no_stacks;
    std::string no_slow_calls;

    void extend(const Inspection& later);
    // Leaves what belongs to the processes that the Sample still has.
    void narrow_to(const Sample& sample);
    // Keeps the heaviest stacks and the slowest calls that held anything up, so that memory is
    // bounded.
    void trim();
};

struct CallerRow {
    std::string comm;
    Call call = 0;
    std::string caller;
    std::uint64_t cost_ns = 0;
    double share_pct = 0;
};

struct InspectionReport : Inspection {
    std::vector<CallerRow> callers;  // the dearest first, as are the slow calls
    double cut_pct = 0;
    std::uint64_t slow_count = 0;    // listed or not
    bool misses_slow_calls = false;  // slower ones than those listed may have been lost

    // From the stacks.
    void find_callers();
};

InspectionReport report_inspection(const Sample& sample, const CallFilter& filter);
// For flame-graph tools.
std::string folded_stacks(const Inspection& inspection);

// ---- In recordings ----

struct StackRecord {
    Stack stack;
    std::uint64_t cost_ns = 0;
};

void describe(auto& io, StackRecord& record) {
    io.field("comm", record.stack.comm);
    io.field("call", record.stack.call);
    io.field("caller", record.stack.caller);
    io.field("frames", record.stack.frames);
    io.field("cut", record.stack.cut);
    io.field("cost_ns", record.cost_ns);
}

void describe(auto& io, SlowCall& call) {
    io.field("at_ns", call.at_ns);
    io.field("pid", call.pid);
    io.field("tid", call.tid);
    io.field("comm", call.comm);
    io.field("call", call.call);
    io.field("error", call.error);
    io.field("cost_ns", call.cost_ns);
    io.field("blocked_ns", call.blocked_ns);
    io.field("runnable_ns", call.runnable_ns);
    io.field("stall_ns", call.stall_ns);
    io.field("fd", call.fd);
    io.field("object", call.object);
    io.field("rule", call.rule);
}

// All but its lists. They stand among the Sample's own fields.
void describe(auto& io, Inspection& inspection) {
    io.field("has_stacks", inspection.has_stacks);
    io.field("weighs_held", inspection.weighs_held);
    io.field("slow_ns", inspection.slow_ns);
    io.field("unlisted_slow_calls", inspection.unlisted);
    io.field("no_stacks", inspection.no_stacks);
    io.field("no_slow_calls", inspection.no_slow_calls);
}

}  // namespace systoll
