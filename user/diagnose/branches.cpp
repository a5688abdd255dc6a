#include "diagnose/branches.h"

#include <algorithm>

#include "diagnose/words.h"

namespace systoll {

const ProgramRow* awaited_by(const Scope& scope, const TreeLeaf& leaf) {
    const WakerRow* waker = leaf.wait != nullptr ? leaf.wait->waker() : nullptr;
    const ProgramRow* other = waker != nullptr                 ? waker->program
                              : leaf.is_held_by(CAUSE_NETWORK) ? scope.listener_at(leaf.name())
                                                               : nullptr;
    return other != scope.program ? other : nullptr;
}

std::string branch_text(const Scope& scope, const Claim& claim, double whole_ns) {
    const TreeLeaf& leaf = claim.longest();
    if (leaf.branch == Branch::kOwnCode) return computing_text(scope, claim, whole_ns);
    const std::string place = in_call(leaf) + places_text(claim);
    std::string text = leaf.is_wait() ? fmt::format("waiting for {}{}", rule_text(leaf.rule), place)
                       : leaf.call == CALL_NONE
                           ? "in page faults and other kernel work outside calls"
                           : place.substr(1);
    if (const ProgramRow* other = awaited_by(scope, leaf)) {
        text += " (" + other->name + ')';
    } else if (const WakerRow* waker = leaf.wait != nullptr ? leaf.wait->waker() : nullptr;
               waker != nullptr && waker->waker.kind == WAKER_THREAD && leaf.rule == RULE_PIPE) {
        text += " (its own threads, which hand work to each other)";
    } else if (waker != nullptr && waker->waker.kind == WAKER_PROCESS &&
               waker->program == scope.program) {
        text += " (its own processes)";
    }
    const double count = claim.ended();
    const double per_request = scope.served() > 0 ? std::round(count / scope.served()) : 0;
    UseTotal uses;
    for (const Claim::Part& part : claim.parts()) {
        if (part.leaf->use != nullptr) uses += *part.leaf->use;
    }
    const double each_bytes = mean_bytes_of(uses);
    const bool has_failed = !leaf.is_wait() && 2 * uses.sums[USE_ERRORS] > uses.calls();
    if (claim.waits > 1 && claim.wait_ns / claim.waits > kMostOfThem * scope.span_ns())
        text += fmt::format(", all along in {} threads", format_count(std::round(claim.waits)));
    else if (count > 1)
        text += fmt::format(
            ", {} for {}{} each",
            per_request > 1    ? format_count(per_request) + " times a request,"
            : per_request == 1 ? "about once a request,"
                               : format_count(std::round(count)) + " times",
            format_time(claim.ns() / count),
            std::isfinite(each_bytes) && !has_failed ? " and " + format_bytes(each_bytes) : "");
    if (has_failed) text += ", mostly failing";
    const std::vector<CodeRow> code = code_rows(scope, claim);
    if (code.empty() || leaf.rule == RULE_GIL || 2 * real(code[0].ns) < claim.ns()) return text;
    return text + ", from " + printable(code[0].in_context);
}

std::vector<Claim> branches_of(const Scope& scope, const Scope::Picks& picks) {
    std::vector<Claim> branches = split(scope.pick(picks), [](const TreeLeaf& leaf) {
        const bool is_peer = leaf.is_wait() && is_socket(leaf.object);
        return std::tuple(leaf.branch, leaf.rule, is_peer ? Call{} : leaf.call,
                          is_peer ? leaf.name() : "");
    });
    // The wait for a CPU follows from the work that wants one.
    std::ranges::sort(branches, std::greater{}, [](const Claim& claim) {
        return claim.longest().rule == RULE_RUN_QUEUE ? claim.ns() / kWasteRatio : claim.ns();
    });
    return branches;
}

}  // namespace systoll
