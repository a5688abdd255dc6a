// One program's active time, and the parts of it that findings have claimed. A part is claimed
// once, so one cause gives one finding.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/text.h"
#include "core/findings.h"
#include "subjects/devices/report.h"
#include "subjects/faults/report.h"
#include "subjects/objects/report.h"
#include "subjects/waits/report.h"

namespace systoll {

constexpr double kFewestCalls = 1000;
// A request and its reply take a few calls each. More than this for one message is piecemeal.
constexpr double kCallsForAMessage = 4;
// Of the span: anything that takes less is not worth anyone's attention.
constexpr double kLeastShareOfSpan = 0.005;
// Of a program's time: what a cause with a known remedy must take, and any other.
constexpr double kLeastShare = 0.1;
constexpr double kLargeShare = 0.3;

// Whether the call has one of the names, which spaces separate.
bool is_named(Call call, std::string_view names);
inline std::uint8_t class_of(Call call) {
    return call < CALL_COUNT ? call_class(call) : std::uint8_t{CLASS_OTHER};
}
inline bool is_poll(Call call) {
    return class_of(call) >= CLASS_POLL && class_of(call) <= CLASS_EVENT_LOOP;
}
inline bool is_sync(Call call) {
    return is_named(call, "fsync fdatasync sync_file_range sync_file_range2 msync syncfs sync");
}
inline bool is_socket(const ObjectRef& object) {
    return object && (object->kind == "tcp" || object->kind == "udp" || object->kind == "unix");
}
// Whether the kernel makes up the file's content at each read.
inline bool is_made_up(std::string_view name) {
    return name.starts_with("/proc/") || name.starts_with("/sys/") || name == "/dev/urandom" ||
           name == "/dev/random";
}
inline bool is_socket_call(Call call) {
    return class_of(call) == CLASS_RECEIVE || call_name(call).starts_with("send");
}
// Of the syscall's calls, which under a budget may be estimated at fewer.
inline double share_of(const Costs& costs, double calls) {
    return calls / std::max({1.0, calls, costs.sum(SUM_COUNT)});
}

// Some of the time in a ledger.
struct Claim {
    struct Part {
        double calls = 0;
        double cpu_ns = 0;
    };

    std::map<Call, Part> parts;
    std::vector<const WaitRow*> waits;
    double calls = 0;
    double crossing_ns = 0;
    double cpu_ns = 0;
    double outside_ns = 0;  // of that, what is in no call
    double wait_ns = 0;
    double wait_count = 0;

    void add(const WaitRow& row);
    void add_outside(double ns);
    [[nodiscard]] double ns() const { return cpu_ns + wait_ns; }
    [[nodiscard]] double each_wait_ns() const { return wait_ns / std::max(1.0, wait_count); }
    [[nodiscard]] Part part(Call call) const {
        return parts.contains(call) ? parts.at(call) : Part{};
    }
    // Those that take a twentieth of it, the dearest first.
    [[nodiscard]] std::vector<Call> dearest_calls() const;
    // As "410k read and write calls".
    [[nodiscard]] std::string calls_text() const;
};

// The objects that a finding is about.
class Places {
public:
    void add(const ObjectRef& object, double weight);
    // The name of the heaviest, or "".
    [[nodiscard]] std::string object() const;
    // As " on /dev/zero and /dev/null", or "".
    [[nodiscard]] std::string text(std::string_view preposition = "on") const;

private:
    using Place = std::pair<double, ObjectRef>;
    [[nodiscard]] std::vector<Place> heaviest_first() const;

    std::map<std::string, Place> by_name_;
    double total_ = 0;
};

class Ledger {
public:
    struct Rows {
        std::vector<const ObjectRow*> objects;
        std::vector<const ObjectRow*> paths;
        std::vector<const WaitRow*> waits;  // those that are left
        std::vector<const MappingRow*> mappings;
        std::vector<const DeviceRow*> devices;
    };
    using Picks = std::function<bool(const ObjectRow&, const CallUse&)>;

    Ledger(const Interval& interval, const ProgramRow& program, Findings& findings)
        : interval(interval), program(program), costs(program.costs()), findings(findings) {}
    // It has the whole program's objects, and what was claimed of each syscall.
    [[nodiscard]] Ledger for_process(const ProgramRow& one, Findings& into) const;

    // Those whose counts are sure enough to be evidence.
    [[nodiscard]] std::span<const SyscallRow> syscalls() const;
    [[nodiscard]] double successes(std::string_view names) const;
    // Adds that share of the row's calls, as far as they are left, with that share of its cost.
    void take(Claim& claim, const SyscallRow& row, double share, double cost_share) const;
    void take(Claim& claim, const SyscallRow& row, double share = 1) const {
        take(claim, row, share, share);
    }
    // A part of a row is taken to be its cheapest calls, so that a gain errs low.
    void take_cheapest(Claim& claim, const SyscallRow& row, double share) const;
    // Adds the calls on the objects and paths that it picks, and returns those.
    Places take_uses(Claim& claim, const Picks& picks) const;
    Places take_waits(Claim& claim, const std::function<bool(const WaitRow&)>& picks) const;
    // If something slow goes on for most of the span, threads that wait about as long for a lock
    // are queued behind it. Returns words for the evidence.
    std::string take_queue(Claim& claim) const;
    [[nodiscard]] double fault_ns_left() const;
    // Where most of the claim's calls were made, or with USE_ERRORS, where they failed.
    [[nodiscard]] Places places_of(const Claim& claim, use_sum by = USE_COUNT) const;

    [[nodiscard]] double span_ns() const { return real(interval.duration_ns); }
    // Its active time, less the wait for a CPU, which says more of the host than of the program.
    [[nodiscard]] double work_ns() const;
    [[nodiscard]] bool matters(const Claim& claim, double least_share = kLeastShare) const;
    // With the most that the program itself may spend on making those calls. Where a crossing is
    // cheap, that is the larger part of a tight loop.
    [[nodiscard]] Claim with_own_work(Claim claim) const;
    // The caller behind the claim's calls if stacks were sampled, or else how to find it.
    [[nodiscard]] std::string code_of(const Claim& claim, bool by_held = false) const;

    void settle(const Claim& claim);
    Finding& raise(std::string_view id, const Claim& claim, const Places& places,
                   std::string evidence, std::string remedy);
    // For a remedy that does away with the claim.
    void expect_gain(Finding& finding, const Claim& claim) const;
    [[nodiscard]] bool has_found(const ProgramRow& in,
                                 const std::function<bool(const Finding&)>& is_it) const;
    [[nodiscard]] const std::vector<std::string_view>& raised() const { return raised_; }

    const Interval& interval;
    const ProgramRow& program;
    const Costs& costs;
    Findings& findings;
    Rows rows;

private:
    std::map<Call, std::pair<double, double>> claimed_;  // shares of calls and of cost
    double claimed_outside_ns_ = 0;
    std::vector<std::string_view> raised_;
};

}  // namespace systoll
