#include "diagnose/scope.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "base/word_lists.h"
#include "subjects/profile/report.h"

namespace systoll {
namespace {

// A call's time goes to its objects as their costs do.
void add_calls(Scope& scope, const FlatMap<Call, double>& times_ns) {
    std::map<Call, std::vector<std::pair<const ObjectRow*, const UseTotal*>>> uses;
    for (const ObjectRow* row : scope.objects) {
        for (const CallUse& use : row->calls) {
            if (use.total.calls() > 0) uses[use.call].emplace_back(row, &use.total);
        }
    }
    for (const SyscallRow& row : scope.syscalls()) {
        TreeLeaf leaf{Branch::kKernel,          row.call,  nullptr, NO_RULE, times_ns.get(row.call),
                      row.costs.sum(SUM_COUNT), &row.costs};
        UseTotal all;
        for (const auto& [object, use] : uses[row.call]) all += *use;
        if (all.calls() == 0) scope.leaves.push_back(leaf);
        for (const auto& [object, use] : uses[row.call])
            scope.leaves.push_back({Branch::kKernel, row.call, object->object, NO_RULE,
                                    leaf.ns * use->cost_ns() / std::max(1.0, all.cost_ns()),
                                    leaf.count * real(use->calls()) / real(all.calls()), &row.costs,
                                    object, use});
    }
}

void add_leaves(Scope& scope) {
    const Account& account = *scope.program->account;
    FlatMap<Call, double> times_ns;
    // The CPU time that a report shows is never less than its calls' cost.
    const double own_ns = account.ns_in(Branch::kOwnCode);
    const double scale = scope.cpu_ns() / std::max(1.0, own_ns + account.ns_in(Branch::kCrossing) +
                                                            account.ns_in(Branch::kKernel));
    for (const Leaf& leaf : account.leaves()) {
        if (leaf.branch == Branch::kCrossing || leaf.branch == Branch::kKernel)
            times_ns[leaf.call] += scale * leaf.ns;
    }
    add_calls(scope, times_ns);
    scope.leaves.push_back({.branch = Branch::kKernel, .ns = times_ns.get(CALL_NONE)});
    scope.leaves.push_back({.branch = Branch::kOwnCode, .ns = scale * own_ns});
    scope.leaves.push_back(
        {Branch::kHeldUp, CALL_NONE, nullptr, RULE_RUN_QUEUE, scope.usage(USAGE_RUNNABLE_NS)});
    scope.left_ns.reserve(scope.leaves.size());
    for (TreeLeaf& leaf : scope.leaves) {
        leaf.left_ns = &scope.left_ns.emplace_back(leaf.ns);
        leaf.program = scope.program;
    }
}

}  // namespace

bool is_named(Call call, std::string_view names) {
    return call < CALL_COUNT && is_in(names, call_name(call));
}

bool is_loopback(std::string_view address) {
    return is_in("127.* [::1]:*", address);
}

void Claim::add(const TreeLeaf& leaf, double ns, double count) {
    const double kept_ns = std::min(ns, *leaf.left_ns);
    if (kept_ns < 1) return;
    Part& part = parts_[leaf.left_ns];
    if (kept_ns <= part.ns) return;
    const Part grown{&leaf, kept_ns, count * kept_ns / ns};
    (leaf.is_wait() ? wait_ns : cpu_ns) += grown.ns - part.ns;
    (leaf.is_wait() ? waits : calls) += grown.count - part.count;
    part = grown;
}

Claim& Claim::operator+=(const Claim& more) {
    for (const auto& [key, part] : more.parts_) add(*part.leaf, part.ns, part.count);
    return *this;
}

std::vector<Claim::Part> Claim::parts() const {
    std::vector<Part> parts;
    parts.reserve(parts_.size());
    for (const auto& [key, part] : parts_) parts.push_back(part);
    std::ranges::sort(parts, std::greater{}, [](const Part& part) {
        return std::tuple(part.ns, part.leaf->call, part.leaf->name());
    });
    return parts;
}

double Claim::ended() const {
    double count = 0;
    for (const auto& [key, part] : parts_) {
        const WaitRow* row = part.leaf->wait;
        count +=
            part.count *
            (row != nullptr && row->count > 0 ? 1 - real(row->unfinished) / real(row->count) : 1);
    }
    return count;
}

bool Claim::has_call(Call call) const {
    return std::ranges::any_of(parts_,
                               [=](const auto& each) { return each.second.leaf->call == call; });
}

bool Claim::is_still_left() const {
    return std::ranges::all_of(parts_,
                               [](const auto& each) { return each.second.ns <= *each.first; });
}

std::span<const SyscallRow> Scope::syscalls() const {
    if (!keeps_rough_counts && costs().error_pct() >= 100 && costs().tally.seen() < kFewCalls)
        return {};
    return program->sum->syscalls;
}

double Scope::successes(std::string_view names) const {
    double count = 0;
    for (const SyscallRow& row : syscalls()) {
        if (is_named(row.call, names))
            count += row.costs.sum(SUM_COUNT) - row.costs.sum(SUM_ERRORS);
    }
    return count;
}

bool Scope::is_shell() const {
    return is_in("sh bash dash zsh ksh *.sh*", program->sum->comm);
}

double Scope::served() const {
    return endpoints.empty() ? 0 : real(endpoints[0]->served);
}

double Scope::served_ns() const {
    double ns = 0;
    for (const EndpointRow* row : endpoints) {
        if (row->serves() && row->sums.timed() > 0)
            ns += real(row->sums.times.sums[SUM_SPENT_NS]) * real(row->sums.count) /
                  real(row->sums.timed());
    }
    return ns;
}

const EndpointRow* Scope::oldest_unanswered(bool serves) const {
    const EndpointRow* oldest = nullptr;
    for (const EndpointRow* row : endpoints) {
        const std::uint64_t ns = row->sums.open.oldest_ns;
        if (row->serves() == serves && real(ns) >= kHungNs &&
            (oldest == nullptr || ns > oldest->sums.open.oldest_ns))
            oldest = row;
    }
    return oldest;
}

const ProgramRow* Scope::listener_at(std::string_view address) const {
    if (const auto found = listeners->find(address); found != listeners->end())
        return found->second;
    const std::size_t port = address.rfind(':');
    if (port == std::string_view::npos || !is_loopback(address)) return nullptr;
    for (const char* any : {"0.0.0.0", "[::]"}) {
        const auto found = listeners->find(any + std::string(address.substr(port)));
        if (found != listeners->end()) return found->second;
    }
    return nullptr;
}

Claim Scope::pick(const Picks& picks) const {
    Claim claim;
    for (const TreeLeaf& leaf : leaves) {
        if (picks(leaf)) claim.add(leaf, leaf.ns, leaf.count);
    }
    return claim;
}

Claim Scope::pick_calls(std::string_view names) const {
    return pick([=](const TreeLeaf& leaf) { return leaf.is_calls(names); });
}

Claim Scope::pick_cheapest(const std::function<double(const TreeLeaf&)>& share) const {
    Claim claim;
    for (const TreeLeaf& leaf : leaves) {
        const double part = leaf.calls != nullptr ? std::min(1.0, share(leaf)) : 0;
        if (part <= 0) continue;
        claim.add(leaf,
                  leaf.ns * leaf.calls->cheapest_cpu_cost_ns(part) /
                      std::max(1.0, leaf.calls->cpu_cost_ns()),
                  part * leaf.count);
    }
    return claim;
}

Claim Scope::spread(double ns, const Picks& picks) const {
    const Claim all_of_them = pick(picks);
    const double share = std::min(1.0, ns / std::max(1.0, all_of_them.ns()));
    Claim claim;
    for (const Claim::Part& part : all_of_them.parts())
        claim.add(*part.leaf, share * part.ns, share * part.count);
    return claim;
}

Claim Scope::outside_calls(Figure ns) const {
    return spread(ns.value_or(0), [](const TreeLeaf& leaf) {
        return leaf.branch == Branch::kKernel && leaf.call == CALL_NONE;
    });
}

bool Scope::matters(const Claim& claim, double least_share) const {
    const bool is_long = claim.cpu_ns >= kLeastCpuOfSpan * span_ns() ||
                         claim.ns() >= std::max(kShortestTroubleNs, kLeastWaitOfSpan * span_ns());
    // A small program's trouble is nothing beside the work of the others.
    const bool shows = claim.ns() >= std::min(kLeastWaitOfSpan * span_ns(),
                                              kSmallShare * interval->total.cpu_ns.value_or(0));
    // The wait for a CPU says more of the host than of the program.
    const double work_ns = costs().active_ns() - (costs().account ? usage(USAGE_RUNNABLE_NS) : 0);
    // The waits of many threads must not hide what keeps a CPU busy.
    return !claim.empty() && is_long && shows &&
           (claim.ns() >= least_share * work_ns ||
            claim.cpu_ns >= least_share * std::max(cpu_ns(), span_ns() / 2));
}

Claim Scope::with_own_work(const Claim& claim) const {
    return claim + spread(claim.calls * kOwnWorkOfACallNs,
                          [](const TreeLeaf& leaf) { return leaf.branch == Branch::kOwnCode; });
}

std::vector<Scope> open_scopes(const Interval& interval, bool keeps_rough_counts) {
    std::vector<Scope> scopes;
    scopes.reserve(interval.programs.size());
    std::unordered_map<const ProgramRow*, Scope*> by_program;
    for (const ProgramRow& program : interval.programs) {
        if (program.costs().usage && program.costs().cpu_ns)
            by_program[&program] = &scopes.emplace_back(Scope{&interval, &program, &program});
    }
    const auto share_out = [&](const auto& rows, const auto& add) {
        for (const auto& row : rows) {
            if (const auto found = by_program.find(row.program); found != by_program.end())
                add(*found->second, row);
        }
    };
    if (const auto& report = interval.of<ObjectReport>()) {
        for (const auto* rows : {&report->objects, &report->paths})
            share_out(*rows,
                      [](Scope& scope, const ObjectRow& row) { scope.objects.push_back(&row); });
    }
    if (const auto& report = interval.of<WaitReport>())
        share_out(report->rows, [](Scope& scope, const WaitRow& row) {
            if (row.rule != RULE_RUN_QUEUE)
                scope.leaves.push_back({branch_of(row.rule), row.call, row.object, row.rule,
                                        real(row.wait_ns), real(row.count), nullptr, nullptr,
                                        nullptr, &row});
        });
    if (const auto& report = interval.of<RequestReport>()) {
        share_out(report->rows,
                  [](Scope& scope, const EndpointRow& row) { scope.endpoints.push_back(&row); });
        share_out(report->quiet, [](Scope& scope, const QuietEndpoint& row) {
            if (row.key.kind != "udp") scope.quiet_sockets.push_back(&row.key);
        });
    }
    if (const auto& report = interval.of<CodeLeaves>())
        share_out(report->leaves, [](Scope& scope, const CodeLeaf& leaf) {
            scope.code = {scope.code.empty() ? &leaf : scope.code.data(), &leaf + 1};
        });
    if (const auto& profile = interval.of<ProfileSample>();
        profile && !profile->goroutines.empty()) {
        for (Scope& scope : scopes) {
            for (const ProcessRow* member : scope.program->members) {
                const auto found = profile->goroutines.find(member->id);
                if (found != profile->goroutines.end() &&
                    locked_among(found->second) >= locked_among(scope.goroutines))
                    scope.goroutines = found->second;
            }
        }
    }
    std::set<const ProgramRow*> waiting_in_code;
    if (const auto& report = interval.of<WaitReport>()) {
        for (const StuckRow& row : report->stuck) {
            if (!row.code.empty()) waiting_in_code.insert(row.program);
        }
    }
    for (Scope& scope : scopes) {
        const double ns =
            scope.costs().active_ns() + scope.costs().account.value_or(AccountSums{}).unknown_ns;
        scope.is_idle = ns < kLeastCpuOfSpan * scope.span_ns() && scope.endpoints.empty() &&
                        !waiting_in_code.contains(scope.program) && scope.goroutines.empty() &&
                        std::ranges::count(scope.leaves, RULE_JOIN, &TreeLeaf::rule) == 0 &&
                        scope.costs().sum(SUM_COUNT) < kRepeatedOperations;
    }
    if (!std::ranges::all_of(scopes, &Scope::is_idle))
        std::erase_if(scopes, std::mem_fn(&Scope::is_idle));
    const auto listeners = std::make_shared<Scope::Listeners>();
    for (Scope& scope : scopes) {
        scope.all = scopes;
        scope.listeners = listeners;
        for (const EndpointRow* row : scope.endpoints) {
            if (row->serves() && !row->key.name.empty() && row->key.kind != "udp")
                listeners->emplace(row->key.name, scope.program);
        }
        scope.keeps_rough_counts = keeps_rough_counts;
        add_leaves(scope);
        scope.forks = scope.successes("fork vfork clone clone3");
        for (const ProcessRow* member : scope.program->members) scope.processes.insert(member->id);
    }
    return scopes;
}

// It has its own calls, on the objects that it used most, and the waits that it had most of.
Scope scope_of_process(const Scope& whole, const ProgramRow& process) {
    Scope scope{whole.interval, &process, whole.program, whole.all, whole.listeners};
    scope.code = whole.code;
    scope.processes = {process.sum->id};
    const auto is_own = [&](const TreeLeaf& leaf) {
        return leaf.row == nullptr || leaf.row->busiest == process.sum->id;
    };
    for (const SyscallRow& row : scope.syscalls()) {
        const Claim same = whole.pick([&](const TreeLeaf& leaf) {
            return leaf.calls && leaf.call == row.call && is_own(leaf);
        });
        for (const Claim::Part& part : same.parts()) {
            TreeLeaf& leaf = scope.leaves.emplace_back(*part.leaf);
            leaf.calls = &row.costs;
            leaf.ns = std::min(part.ns, row.costs.cpu_cost_ns() * part.ns / same.ns());
            leaf.count = std::min(part.count, row.costs.sum(SUM_COUNT) * part.count / same.calls);
        }
    }
    for (const TreeLeaf& leaf : whole.leaves) {
        if (leaf.wait != nullptr && leaf.wait->longest == process.sum->id)
            scope.leaves.emplace_back(leaf).ns = real(leaf.wait->longest_ns);
        if (leaf.branch == Branch::kOwnCode)
            scope.leaves.emplace_back(leaf).ns = process.costs().own_code_ns.value_or(0);
    }
    return scope;
}

}  // namespace systoll
