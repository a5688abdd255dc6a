#include "account/code.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/word_lists.h"

namespace systoll {
namespace {

// A caller is named if the others have more than this share of the function's time.
constexpr double kOtherCallersShare = 0.1;
constexpr std::size_t kCallersSearched = 3;

constexpr std::array<std::pair<const char*, const char*>, 6> kWorks{{
    {nullptr, ""},
    {"scheduler", "[scheduler]"},
    {"gil", "[GIL]"},
    {"safepoint", "[safepoint]"},
    {"compiler", "[compiler]"},
    {"gc", "[garbage collection]"},
}};

using Group = std::pair<Branch, Call>;

StackRef placeholder(const char* text) {
    return make_stack({make_frame({text, Layer::kStub})});
}

Group group_of(const StackTime& time) {
    return {time.doing == Doing::kAsleep   ? branch_of(time.rule)
            : time.doing == Doing::kKernel ? Branch::kKernel
                                           : Branch::kOwnCode,
            time.call};
}

double total_ns_of(const std::vector<const StackTime*>& times,
                   std::uint64_t StackTime::* part = &StackTime::ns) {
    double ns = 0;
    for (const StackTime* time : times) ns += real(time->*part);
    return ns;
}

// The start of a name that says whose it is, as "google.golang.org/protobuf", "org.apache" or
// "serde".
std::string_view library_of(std::string_view function) {
    const std::string_view name = function.substr(0, function.find_first_of("(<["));
    if (const std::size_t end = name.find("::"); end != std::string_view::npos)
        return name.substr(0, end);
    if (const std::size_t slash = name.find('/'); slash != std::string_view::npos)
        return name.substr(0, name.find_first_of("/.", slash + 1));
    return std::ranges::count(name, '.') > 2 ? name.substr(0, name.find('.', name.find('.') + 1))
                                             : "";
}

// Where the code is deep within a library, the call that entered that; or "".
std::string entry_of(const CallStack& stack) {
    const StackFrame* last = stack.frames[stack.code()].get();
    const std::string_view library = library_of(last->function);
    for (std::size_t i = stack.code(), depth = 1; i-- > 0 && !library.empty();) {
        const StackFrame& frame = *stack.frames[i];
        if (frame.layer != last->layer || frame.address != 0 ||
            frame.function_hash == last->function_hash)
            continue;
        if (library_of(frame.function) != library)
            return depth < kCallersSearched || is_in("main main.main *.gowrap*", frame.function)
                       ? ""
                       : fmt::format("{} < {}", last->brief_function(), frame.brief_function());
        last = &frame;
        depth++;
    }
    return "";
}

template <typename Key>
Key heaviest_of(const std::map<Key, std::uint64_t>& times) {
    return std::ranges::max_element(times, {}, [](const auto& entry) { return entry.second; })
        ->first;
}

struct Called {
    const CodeLeaf* leaf;
    std::vector<const StackFrame*> callers;

    [[nodiscard]] const StackFrame* caller(std::size_t level) const {
        return level < callers.size() ? callers[level] : nullptr;
    }
};

// The nearest level at which the callers differ, or 0.
std::size_t telling_level(const std::vector<Called>& all) {
    for (std::size_t level = 1; level <= kCallersSearched; level++) {
        std::map<std::uint64_t, std::uint64_t> times;
        double total_ns = 0;
        for (const Called& each : all) {
            if (each.caller(level) == nullptr) continue;
            times[each.caller(level)->function_hash] += each.leaf->ns;
            total_ns += real(each.leaf->ns);
        }
        if (!times.empty() && real(times[heaviest_of(times)]) < (1 - kOtherCallersShare) * total_ns)
            return level;
    }
    return 0;
}

CodeRow row_of(const std::vector<const Called*>& all, const StackFrame* caller) {
    CodeRow row{all[0]->leaf->program};
    std::map<const StackFrame*, std::uint64_t> lines;
    std::map<std::string_view, std::uint64_t> below;
    std::map<std::string_view, std::uint64_t> callees{{"", 0}};
    for (const Called* each : all) {
        const CodeLeaf& leaf = *each->leaf;
        row.ns += leaf.ns;
        row.user_ns += leaf.branch == Branch::kOwnCode ? leaf.ns : 0;
        row.kernel_ns += leaf.branch == Branch::kKernel ? leaf.ns : 0;
        row.held_ns += leaf.branch == Branch::kHeldUp ? leaf.ns : 0;
        row.samples += leaf.samples;
        lines[each->callers[0]] += leaf.ns;
        const std::vector<FrameRef>& frames = leaf.stack->frames;
        if (const std::size_t next = leaf.stack->code() + 1;
            next < frames.size() && frames[next]->address == 0)
            callees[frames[next]->brief_function()] += leaf.ns;
        const StackFrame& innermost = *leaf.stack->frames.back();
        below[leaf.call < CALL_COUNT           ? call_name(leaf.call)
              : &innermost != each->callers[0] ? innermost.brief_function()
                                               : ""] += leaf.ns;
    }
    const StackFrame& code = *heaviest_of(lines);
    const RuntimeWork work = row.work = all[0]->leaf->stack->work();
    row.layer = work != RuntimeWork::kNone ? Layer::kRuntime : code.layer;
    row.label = work != RuntimeWork::kNone ? kWorks.at(static_cast<std::size_t>(work)).second
                                           : code.brief_text();
    if (work == RuntimeWork::kNone && 3 * callees[heaviest_of(callees)] > row.ns)
        row.callee = heaviest_of(callees);
    std::map<std::string, std::uint64_t> entries{{"", 0}};
    for (const Called* each : all) entries[entry_of(*each->leaf->stack)] += each->leaf->ns;
    const std::string entry = heaviest_of(entries);
    const bool is_in_library =
        work == RuntimeWork::kNone && !entry.empty() && 2 * entries[entry] > row.ns;
    row.in_context = row.label;
    for (std::size_t level = 1; level < kCallersSearched - (is_in_library ? 1 : 0); level++) {
        std::map<std::string_view, std::uint64_t> callers{{"", 0}};
        for (const Called* each : all) {
            if (each->caller(level) != nullptr)
                callers[each->caller(level)->brief_function()] += each->leaf->ns;
        }
        const std::string_view usual = heaviest_of(callers);
        if (2 * callers[usual] <= row.ns || usual == "<module>") break;
        row.in_context += " < " + std::string(usual);
    }
    if (is_in_library) row.in_context += " < ... < " + entry;
    if (caller != nullptr) row.label += " < " + std::string(caller->brief_function());
    if (row.label.size() > row.in_context.size()) row.in_context = row.label;
    if (2 * below[heaviest_of(below)] > row.ns) row.mostly_in = heaviest_of(below);
    return row;
}

}  // namespace

void add_code_leaves(const ProgramRow& program, const Sample& sample, std::vector<CodeLeaf>& into) {
    static const StackRef unsampled = placeholder("[not sampled]");
    static const StackRef queued = placeholder("[waiting for a CPU]");
    Profile profile;
    for (const ProcessRow* member : program.members) {
        for (const auto& [key, time] : sample.processes.at(member->id).profile)
            add_time(profile, time);
    }
    std::map<Group, std::vector<const StackTime*>> sampled;
    std::map<Call, std::vector<const StackTime*>> unjudged;
    for (const auto& [key, time] : profile)
        (time.doing == Doing::kAsleep && time.rule == NO_RULE ? unjudged[time.call]
                                                              : sampled[group_of(time)])
            .push_back(&time);
    FlatMap<Group, double> times_ns;
    double queued_ns = 0;
    for (const Leaf& leaf : program.account->leaves()) {
        if (leaf.branch == Branch::kProbes) continue;
        const Branch branch = leaf.branch == Branch::kCrossing ? Branch::kKernel : leaf.branch;
        (leaf.rule == RULE_RUN_QUEUE
             ? queued_ns
             : times_ns[{branch, leaf.call < CALL_COUNT ? leaf.call : Call{CALL_NONE}}]) += leaf.ns;
    }
    const auto add = [&](CodeLeaf leaf) {
        if (leaf.ns > 0) into.push_back(std::move(leaf));
    };
    add({&program, Branch::kHeldUp, CALL_NONE, RULE_RUN_QUEUE, nullptr, queued,
         scaled(1, queued_ns)});
    // Sleeps with no verdict make up what the others lack, in each state of their call.
    const auto lack_of = [&](Group group) {
        return std::max(0.0, times_ns.get(group) - total_ns_of(sampled[group]));
    };
    for (const auto& [group, ns] : times_ns) {
        const auto& [branch, call] = group;
        const bool is_asleep = branch >= Branch::kHeldUp;
        const double share =
            is_asleep ? lack_of(group) / std::max(1.0, lack_of({Branch::kHeldUp, call}) +
                                                           lack_of({Branch::kIdle, call}) +
                                                           lack_of({Branch::kUnknown, call}))
                      : 0;
        const auto sum_of = [&](std::uint64_t StackTime::* part) {
            return total_ns_of(sampled[group], part) + share * total_ns_of(unjudged[call], part);
        };
        // The error is in what was thinned. A sleep that stands only for itself was measured.
        const double thinned_ns = sum_of(&StackTime::thinned_ns);
        const double change = std::clamp((ns - sum_of(&StackTime::ns)) / std::max(1.0, thinned_ns),
                                         -1.0, kMostScaledUp - 1);
        const double sampled_ns = sum_of(&StackTime::ns) + change * thinned_ns;
        const double factor =
            sampled_ns > 0 ? std::min(ns / sampled_ns, is_asleep ? kMostScaledUp : HUGE_VAL) : 0;
        for (const auto& [stacks, part] :
             {std::pair(&sampled[group], 1.0), {&unjudged[call], share}}) {
            for (const StackTime* time : *stacks)
                add({&program, branch, call, time->rule, time->object, time->stack,
                     scaled(1, (real(time->ns) + change * real(time->thinned_ns)) * part * factor),
                     scaled(time->samples, part)});
        }
        add({&program, branch, call, NO_RULE, nullptr, unsampled,
             scaled(1, std::max(0.0, ns - factor * sampled_ns))});
    }
}

std::vector<CodeRow> rows_of_code(const std::vector<const CodeLeaf*>& leaves) {
    std::map<std::pair<const ProgramRow*, std::uint64_t>, std::vector<Called>> functions;
    for (const CodeLeaf* leaf : leaves) {
        Called called{leaf, leaf->stack->callers(kCallersSearched)};
        const RuntimeWork work = leaf->stack->work();
        if (work != RuntimeWork::kNone) called.callers.resize(1);
        const std::uint64_t key = work != RuntimeWork::kNone ? static_cast<std::uint64_t>(work)
                                                             : called.callers[0]->function_hash;
        functions[{leaf->program, key}].push_back(std::move(called));
    }
    std::vector<CodeRow> rows;
    for (const auto& [key, all] : functions) {
        const std::size_t level = telling_level(all);
        std::map<std::uint64_t, std::vector<const Called*>> by_caller;
        for (const Called& each : all)
            by_caller[level > 0 && each.caller(level) != nullptr ? each.caller(level)->function_hash
                                                                 : 0]
                .push_back(&each);
        for (const auto& [caller, some] : by_caller)
            rows.push_back(row_of(some, caller != 0 ? some[0]->caller(level) : nullptr));
    }
    std::ranges::sort(rows, std::greater{}, [](const CodeRow& row) {
        return std::tie(row.ns, row.label, row.program->name);
    });
    return rows;
}

const char* work_name(RuntimeWork work) {
    return kWorks.at(static_cast<std::size_t>(work)).first;
}

std::vector<FlameFrame> flame_of(const CodeLeaf& leaf) {
    std::vector<FlameFrame> flame;
    if (leaf.stack->is_cut) flame.push_back({"[cut short]"});
    const std::vector<FrameRef>& frames = leaf.stack->frames;
    const auto kernel = std::ranges::find(frames, Layer::kKernel, &StackFrame::layer);
    const auto add = [&](const FrameRef& frame) { flame.push_back({frame->text(), frame.get()}); };
    std::for_each(frames.begin(), kernel, add);
    if (leaf.call < CALL_COUNT) flame.push_back({'[' + call_label(leaf.call) + ']'});
    std::for_each(kernel, frames.end(), add);
    if (leaf.branch == Branch::kHeldUp && leaf.rule != RULE_RUN_QUEUE)
        flame.push_back({"[held up]"});
    return flame;
}

}  // namespace systoll
