#include "compare/span_costs.h"

#include <algorithm>

#include "base/word_lists.h"
#include "core/programs.h"
#include "diagnose/scope.h"

namespace systoll {
namespace {

void add_peer(const Scope& scope, const TreeLeaf& leaf, CostRow& row) {
    if (leaf.object && leaf.object->side == "listener") return;
    const ProgramRow* peer =
        leaf.object && leaf.object->side == "peer" ? scope.listener_at(leaf.name()) : nullptr;
    const WakerRow* waker = leaf.wait != nullptr ? leaf.wait->waker() : nullptr;
    if (peer == nullptr && waker != nullptr && waker->waker.kind == WAKER_PROCESS &&
        waker->program != scope.program &&
        (leaf.is_held_by(CAUSE_NETWORK) || leaf.is_held_by(CAUSE_PROCESS))) {
        peer = waker->program;
        row.peer = waker->comm();
    }
    if (peer == nullptr) return;
    row.peer = process_name(*peer->sum);
    row.peer_home = home_of(*peer);
}

void add_account(const Scope& scope, ProgramCosts& costs) {
    for (const TreeLeaf& leaf : scope.leaves) {
        if (leaf.branch > Branch::kHeldUp || leaf.ns + leaf.count <= 0) continue;
        CostRow row{spent_in(leaf.branch), leaf.call, leaf.rule,
                    named(leaf.object),    leaf.ns,   leaf.count};
        add_peer(scope, leaf, row);
        if (leaf.use != nullptr && wait_class_of(leaf.call) == CLASS_ACCEPT)
            row.count *= 1 - real(leaf.use->sums[USE_ERRORS]) / real(leaf.use->calls());
        if (leaf.rule == RULE_RUN_QUEUE) {
            const double throttled_ns = std::min(leaf.ns, scope.usage(USAGE_THROTTLED_NS));
            costs.rows.push_back({.kind = Spent::kThrottled, .ns = throttled_ns});
            row.ns -= throttled_ns;
        }
        costs.rows.push_back(std::move(row));
    }
}

// An event loop waits for many replies at once, so its round trips can take longer than its waits.
void add_requests(const Scope& scope, ProgramCosts& costs) {
    for (const EndpointRow* row : scope.endpoints) {
        const Endpoint& sums = row->sums;
        if (row->serves()) {
            costs.latencies.merge(sums.times);
            if (const std::optional<TailPart> usual = usual_part_of(sums);
                usual && costs.usual_cause.empty())
                costs.usual_cause = cause_text(usual->cause);
        } else if (sums.count > 0 && !row->key.name.empty()) {
            double ns =
                ratio(real(sums.count), sums.times.sums[SUM_SPENT_NS], sums.timed()).value_or(0);
            for (const CostRow& wait : costs.rows) {
                if (wait.kind == Spent::kHeldUp && wait.object &&
                    wait.object->name == row->key.name)
                    ns -= wait.ns;
            }
            costs.rows.push_back({Spent::kRoundTrips, CALL_NONE, NO_RULE,
                                  make_object(row->key.kind, row->key.name, "peer"),
                                  std::max(0.0, ns), real(sums.count)});
        }
    }
    costs.requests = scope.served();
}

// From the samples as they were taken: the account has a filter's time in the program's own code.
double filter_ns_of(const ProcessSample& process) {
    double ns = 0;
    for (const auto& [key, time] : process.profile) {
        const bool is_in_filter =
            std::ranges::any_of(time.stack->frames, [](const FrameRef& frame) {
                return frame->layer == Layer::kKernel && is_in(kSeccompFunctions, frame->function);
            });
        ns += is_in_filter ? real(time.ns) : 0;
    }
    return ns;
}

}  // namespace

std::string home_of(const ProgramRow& program) {
    const CgroupLabels& labels = *program.sum->labels;
    if (!labels.container.empty()) return labels.container;
    return labels.unit.ends_with(".service") ? labels.unit : "";
}

SpanCosts costs_of(const Sample& sample, const Interval& interval, double work) {
    SpanCosts span{
        real(interval.duration_ns) / kSecond,          work,
        interval.of<ObjectReport>().data.has_value(),  interval.of<WaitReport>().data.has_value(),
        interval.of<RequestReport>().data.has_value(), interval.of<CodeLeaves>().data.has_value()};
    for (const Scope& scope : open_scopes(interval, true)) {
        const ProgramRow& program = *scope.program;
        ProgramCosts& costs =
            span.programs.emplace_back(ProgramCosts{process_name(*program.sum),
                                                    home_of(program),
                                                    {},
                                                    program.sum->seccomp,
                                                    scope.costs().sum(SUM_COUNT),
                                                    scope.costs().sum(SUM_CROSSING_NS)});
        for (const ProcessRow* member : program.members) {
            const ProcessSample& process = sample.processes.at(member->id);
            if (!costs.setup.is_known) costs.setup = process.setup;
            if (process.seccomp) costs.filter_ns += filter_ns_of(process);
        }
        add_account(scope, costs);
        add_requests(scope, costs);
        for (const CodeLeaf& leaf : scope.code) {
            if (leaf.is_active()) costs.code.emplace_back(leaf).program = nullptr;
        }
    }
    return span;
}

}  // namespace systoll
