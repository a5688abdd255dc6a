#include "account/account.h"

#include <algorithm>
#include <map>

#include "core/uses.h"

namespace systoll {
namespace {

double kernel_time_of(const Tally& calls) {
    return std::max(0.0, real(calls.sums[SUM_SPENT_NS]) - real(calls.sums[SUM_INNER_NS]));
}

// Its CPU time, less the probes'.
double own_cpu_ns(const Activity& task) {
    return std::max(0.0, real(task.usage[USAGE_CPU_NS]) - probe_ns_of(task));
}

// The leaf of a task's account that a more detailed one is a part of.
std::pair<Branch, Call> parent_of(const Leaf& leaf) {
    return {leaf.branch, leaf.branch < Branch::kHeldUp ? leaf.call : Call{CALL_NONE}};
}

// The calls' costs rest on a calibration, and under a budget on samples, so they can come to more
// than the CPU time that holds them. This scales them down: the kernel's part first.
class CallFit {
public:
    explicit CallFit(const Activity& task);

    [[nodiscard]] double crossing_ns(const Tally& calls) const;
    [[nodiscard]] double kernel_ns(const Tally& calls) const;
    void apply(Tally& calls) const;

private:
    double crossing_ = 1;
    double kernel_ = 1;
};

CallFit::CallFit(const Activity& task) {
    double crossing_ns = 0;
    double kernel_ns = 0;
    for (const auto& [key, tally] : task.rows) {
        if (kind_of(key) != ROW_SYSCALL) continue;
        crossing_ns += real(tally.sums[SUM_CROSSING_NS]);
        kernel_ns += kernel_time_of(tally);
    }
    const double cpu_ns = own_cpu_ns(task);
    if (crossing_ns > cpu_ns) crossing_ = cpu_ns / crossing_ns;
    if (kernel_ns > 0) kernel_ = std::clamp((cpu_ns - crossing_ns) / kernel_ns, 0.0, 1.0);
}

double CallFit::crossing_ns(const Tally& calls) const {
    return crossing_ * real(calls.sums[SUM_CROSSING_NS]);
}

double CallFit::kernel_ns(const Tally& calls) const {
    return kernel_ * kernel_time_of(calls);
}

void CallFit::apply(Tally& calls) const {
    if (crossing_ < 1) calls.sums[SUM_CROSSING_NS] = static_cast<std::uint64_t>(crossing_ns(calls));
    if (kernel_ < 1 && kernel_time_of(calls) > 0)
        calls.sums[SUM_SPENT_NS] =
            calls.sums[SUM_INNER_NS] + static_cast<std::uint64_t>(kernel_ns(calls));
}

}  // namespace

Branch branch_of(Rule rule) {
    return is_held_up(rule) ? Branch::kHeldUp : is_idle(rule) ? Branch::kIdle : Branch::kUnknown;
}

const char* branch_name(Branch branch) {
    constexpr std::array kNames{"user", "crossing", "kernel", "probes", "held", "idle", "unknown"};
    return kNames.at(static_cast<std::size_t>(branch));
}

void fit_calls(Sample& sample) {
    const auto fit_task = [](TaskId id, Activity& task) {
        if (id.is_overflow()) return;  // it has no CPU time
        const CallFit fit(task);
        for (auto& [key, tally] : task.rows) {
            if (kind_of(key) == ROW_SYSCALL) fit.apply(tally);
        }
    };
    for (auto& [id, process] : sample.processes) {
        fit_task(id, process);
        for (auto& [tid, thread] : process.threads) fit_task(tid, thread);
    }
}

Account::Account(const Activity& task, Figure other_kernel_ns) {
    add_task(task, other_kernel_ns);
}

// The uses of its processes may have been pooled, so only the program as a whole has details.
Account::Account(const ProgramRow& program, const Sample& sample) {
    for (const ProcessRow* member : program.members) {
        if (!member->id.is_overflow())
            add_task(sample.processes.at(member->id), member->costs.other_kernel_ns());
    }
    if (program.members.size() > 1) {
        const std::vector<Leaf> sums = merged();
        leaves_.assign(sums.begin(), sums.end());
    }
    const std::size_t first_detail = leaves_.size();
    for (const ProcessRow* member : program.members) {
        add_objects(sample.processes.at(member->id));
        if (member->costs.counts_waits) add_waits(member->id, sample.processes.at(member->id));
    }
    take_from_branches(first_detail);
}

void Account::add(Leaf leaf) {
    if (leaf.ns > 0) leaves_.push_back(std::move(leaf));
}

void Account::add_task(const Activity& task, Figure other_kernel_ns) {
    double left_ns = own_cpu_ns(task);
    add({Branch::kProbes, real(task.usage[USAGE_CPU_NS]) - left_ns});
    const auto take = [&](Branch branch, double ns, Call call) {
        ns = std::min(ns, left_ns);
        left_ns -= ns;
        add({branch, ns, call});
    };
    const CallFit fit(task);
    for (const auto& [key, tally] : task.rows) {
        if (kind_of(key) != ROW_SYSCALL) continue;
        take(Branch::kCrossing, fit.crossing_ns(tally), call_of(key));
        take(Branch::kKernel, fit.kernel_ns(tally), call_of(key));
    }
    take(Branch::kKernel, other_kernel_ns.value_or(0), CALL_NONE);
    add({Branch::kOwnCode, left_ns});

    Usage usage = task.usage;
    for (const InFlight& flight : task.in_flight)
        usage[usage_of_rule(flight.rule)] += flight.unjudged_ns();
    add({Branch::kHeldUp, real(usage[USAGE_HELD_NS] + usage[USAGE_RUNNABLE_NS])});
    add({Branch::kIdle, real(usage[USAGE_IDLE_NS])});
    add({Branch::kUnknown, real(usage[USAGE_UNKNOWN_NS])});
}

void Account::add_objects(const ProcessSample& process) {
    for (const auto& [key, use] : process.uses) {
        if (is_use_by_calls(key.second) && !is_destination(key.second))
            add({Branch::kKernel, real(use.sums[USE_SPENT_NS]) - real(use.sums[USE_INNER_NS]),
                 call_of(key.second), use.object});
    }
}

void Account::add_waits(TaskId id, const ProcessSample& process) {
    const auto add_wait = [&](Rule rule, Call call, const ObjectRef& object, std::uint64_t count,
                              std::uint64_t ns, bool is_unfinished) {
        add({branch_of(rule), real(ns), call, object, rule, id, count, is_unfinished});
    };
    for_each_use(process, [&](RowKey key, const ObjectRef& object, const UseSums& sums) {
        if (kind_of(key) == ROW_WAIT)
            add_wait(detail_of(key), call_of(key), object, sums[USE_COUNT], sums[USE_WAIT_NS],
                     false);
    });
    const Usage& usage = process.usage;
    add_wait(RULE_RUN_QUEUE, CALL_NONE, nullptr,
             usage[USAGE_VOLUNTARY_SWITCHES] + usage[USAGE_INVOLUNTARY_SWITCHES],
             usage[USAGE_RUNNABLE_NS], false);
    for (const InFlight& flight : process.in_flight)
        add_wait(flight.rule, flight.wait_call(), flight.object, 1, flight.unjudged_ns(), true);
}

// Details divide their parent's time. A call's objects are fitted into it. A wait is kept whole,
// though it may have ended between the readings of two of the kernel's tables.
void Account::take_from_branches(std::size_t first_detail) {
    const std::span all(leaves_);
    FlatMap<std::pair<Branch, Call>, double> detailed_ns;
    for (const Leaf& leaf : all.subspan(first_detail)) detailed_ns[parent_of(leaf)] += leaf.ns;
    FlatMap<std::pair<Branch, Call>, double> shares;
    for (Leaf& parent : all.first(first_detail)) {
        const double ns = detailed_ns.get(parent_of(parent));
        if (ns == 0) continue;
        shares[parent_of(parent)] = std::min(1.0, parent.ns / ns);
        parent.ns -= std::min(parent.ns, ns);
    }
    for (Leaf& leaf : all.subspan(first_detail)) {
        if (leaf.branch == Branch::kKernel) leaf.ns *= shares.get(parent_of(leaf));
    }
    leaves_.erase(std::ranges::remove(leaves_, 0, &Leaf::ns).begin(), leaves_.end());
}

std::vector<Leaf> Account::merged() const {
    std::map<std::tuple<Branch, Rule, Call, std::uint64_t>, std::size_t> places;
    std::vector<Leaf> merged;
    for (const Leaf& leaf : leaves_) {
        const auto [place, is_new] = places.try_emplace(
            {leaf.branch, leaf.rule, leaf.call, name_hash_of(leaf.object)}, merged.size());
        if (is_new) merged.push_back({leaf.branch, 0, leaf.call, named(leaf.object), leaf.rule});
        merged[place->second].ns += leaf.ns;
    }
    std::ranges::sort(merged, std::greater{}, &Leaf::ns);
    return merged;
}

double Account::ns_in(Branch branch) const {
    double ns = 0;
    for (const Leaf& leaf : leaves_) ns += leaf.branch == branch ? leaf.ns : 0;
    return ns;
}

AccountSums Account::sums() const {
    return {ns_in(Branch::kHeldUp), ns_in(Branch::kIdle), ns_in(Branch::kUnknown)};
}

}  // namespace systoll
