// One program's account as the patterns see it, and the claims that they make on its time.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <vector>

#include "account/code.h"
#include "diagnose/thresholds.h"
#include "subjects/objects/report.h"
#include "subjects/requests/report.h"
#include "subjects/waits/report.h"

namespace systoll {

// Whether the call has one of the names, which spaces separate.
bool is_named(Call call, std::string_view names);
inline bool is_sync(Call call) {
    return is_named(call, "fsync fdatasync sync_file_range sync_file_range2 msync syncfs sync");
}
inline bool is_socket_call(Call call) {
    return wait_class_of(call) == CLASS_RECEIVE || is_named(call, "send*");
}
inline bool is_socket(const ObjectRef& object) {
    return object && (object->kind == "tcp" || object->kind == "udp" || object->kind == "unix");
}
bool is_loopback(std::string_view address);
// Whether the kernel makes up the file's content at each read.
inline bool is_made_up(std::string_view name) {
    return name.starts_with("/proc/") || name.starts_with("/sys/") || name == "/dev/urandom" ||
           name == "/dev/random";
}

// Of the calls that moved data.
inline double mean_bytes_of(const UseTotal& uses) {
    return uses.moving_calls > 0 ? real(uses.sums[USE_BYTES]) / real(uses.moving_calls) : HUGE_VAL;
}

// A leaf of the account, with its call's crossing.
struct TreeLeaf {
    Branch branch = Branch::kOwnCode;
    Call call = CALL_NONE;
    ObjectRef object = {};
    Rule rule = NO_RULE;
    double ns = 0;
    double count = 0;  // of calls, or of waits
    // Where they apply.
    const Costs* calls = nullptr;  // all of that syscall's
    const ObjectRow* row = nullptr;
    const UseTotal* use = nullptr;
    const WaitRow* wait = nullptr;
    // What no finding has yet. A process's leaves share it with its program's.
    double* left_ns = nullptr;
    const ProgramRow* program = nullptr;

    [[nodiscard]] bool is_wait() const { return branch >= Branch::kHeldUp; }
    [[nodiscard]] bool is_calls(std::string_view names) const {
        return calls != nullptr && is_named(call, names);
    }
    [[nodiscard]] bool is_held_by(wait_cause cause) const {
        return is_held_up(rule) && cause_of_rule(rule) == cause;
    }
    // Under a budget, how many calls each one that was seen stands for.
    [[nodiscard]] double weight() const {
        const std::uint64_t seen = calls->tally.seen().value_or(0);
        return seen > 0 ? calls->sum(SUM_COUNT) / real(seen) : 1;
    }
    [[nodiscard]] double each_ns() const { return ns / std::max(1.0, count); }
    [[nodiscard]] double failed_share() const {
        return use != nullptr
                   ? real(use->sums[USE_ERRORS]) / real(use->calls())
                   : std::min(1.0, calls->sum(SUM_ERRORS) / std::max(1.0, calls->sum(SUM_COUNT)));
    }
    [[nodiscard]] double mean_bytes() const {
        return use != nullptr ? mean_bytes_of(*use) : HUGE_VAL;
    }
    [[nodiscard]] std::string_view name() const {
        return object ? std::string_view(object->name) : "";
    }
};

// Time that is left in some leaves. Adding a leaf twice does not count it twice.
class Claim {
public:
    struct Part {
        const TreeLeaf* leaf = nullptr;
        double ns = 0;
        double count = 0;
    };

    void add(const TreeLeaf& leaf, double ns, double count);
    Claim& operator+=(const Claim& more);
    friend Claim operator+(Claim claim, const Claim& more) { return claim += more; }

    // The longest first.
    [[nodiscard]] std::vector<Part> parts() const;
    [[nodiscard]] const TreeLeaf& longest() const { return *parts().at(0).leaf; }
    [[nodiscard]] bool empty() const { return parts_.empty(); }
    [[nodiscard]] double ns() const { return cpu_ns + wait_ns; }
    // Of its calls and waits. The span cuts the first wait of a series and the last, and those make
    // about one between them.
    [[nodiscard]] double ended() const;
    [[nodiscard]] bool has_call(Call call) const;
    [[nodiscard]] bool is_still_left() const;

    double cpu_ns = 0;
    double wait_ns = 0;
    double calls = 0;
    double waits = 0;

private:
    std::map<const double*, Part> parts_;
};

// Its parts that have the same key, the longest first.
template <typename KeyOf>
std::vector<Claim> split(const Claim& claim, const KeyOf& key_of) {
    std::map<std::decay_t<std::invoke_result_t<KeyOf, TreeLeaf>>, Claim> by_key;
    for (const Claim::Part& part : claim.parts())
        by_key[std::invoke(key_of, *part.leaf)].add(*part.leaf, part.ns, part.count);
    std::vector<Claim> claims;
    claims.reserve(by_key.size());
    for (auto& [key, each] : by_key) claims.push_back(std::move(each));
    std::ranges::sort(claims, std::greater{}, &Claim::ns);
    return claims;
}

struct Scope {
    using Picks = std::function<bool(const TreeLeaf&)>;
    using Listeners = std::map<std::string_view, const ProgramRow*>;  // by address

    const Interval* interval;
    const ProgramRow* program;  // or one process of `whole`
    const ProgramRow* whole;
    std::span<const Scope> all = {};  // every program's
    std::shared_ptr<const Listeners> listeners = {};
    std::vector<TreeLeaf> leaves = {};
    std::vector<const ObjectRow*> objects = {};
    std::vector<const EndpointRow*> endpoints = {};
    std::vector<const EndpointKey*> quiet_sockets = {};  // open, with no traffic
    std::span<const CodeLeaf> code = {};
    std::vector<ParkedGoroutines> goroutines = {};  // of one of its processes
    std::vector<double> left_ns = {};
    bool keeps_rough_counts = false;
    bool is_idle = false;
    double forks = 0;
    std::set<TaskId> processes = {};

    [[nodiscard]] const Costs& costs() const { return program->costs(); }
    [[nodiscard]] double cpu_ns() const { return costs().cpu_ns.value_or(0); }
    [[nodiscard]] double usage(usage_field field) const {
        return real(costs().usage.value()[field]);
    }
    [[nodiscard]] double span_ns() const { return real(interval->duration_ns); }
    [[nodiscard]] bool is_shell() const;
    // Those whose counts are sure enough to be evidence.
    [[nodiscard]] std::span<const SyscallRow> syscalls() const;
    [[nodiscard]] double successes(std::string_view names) const;
    // The requests that it answered.
    [[nodiscard]] double served() const;
    // The time that those took.
    [[nodiscard]] double served_ns() const;
    // Its address with the oldest request, or round trip, that counts as hung; or null.
    [[nodiscard]] const EndpointRow* oldest_unanswered(bool serves) const;
    // The traced program that listens there, or null.
    [[nodiscard]] const ProgramRow* listener_at(std::string_view address) const;

    [[nodiscard]] Claim pick(const Picks& picks) const;
    [[nodiscard]] Claim pick_calls(std::string_view names) const;
    // That share of each leaf's calls. They are taken for its cheapest, so that a gain errs low.
    [[nodiscard]] Claim pick_cheapest(const std::function<double(const TreeLeaf&)>& share) const;
    // So much time, from those leaves in proportion.
    [[nodiscard]] Claim spread(double ns, const Picks& picks) const;
    // Its CPU time in faults, or in exit.
    [[nodiscard]] Claim outside_calls(Figure ns) const;
    [[nodiscard]] Claim faults() const {
        return outside_calls(costs().sampled_ns(USAGE_FAULT_SAMPLES));
    }

    [[nodiscard]] bool matters(const Claim& claim, double least_share = kFairShare) const;
    // A lock or a disk that is seldom waited for is no limit, however little else the program does.
    [[nodiscard]] bool is_limit(const Claim& claim) const {
        return claim.ns() >= std::min(kNotableShare * span_ns(), kHungNs / 2) &&
               matters(claim, kLargeShare);
    }
    // With the most that the program itself may spend on making those calls. Where a crossing is
    // cheap, that is the larger part of a tight loop.
    [[nodiscard]] Claim with_own_work(const Claim& claim) const;
};

// One for each program that did anything, or if none did for them all. Rough counts are of use once
// they are added to others.
std::vector<Scope> open_scopes(const Interval& interval, bool keeps_rough_counts = false);
Scope scope_of_process(const Scope& whole, const ProgramRow& process);

}  // namespace systoll
