// What is set up and torn down again and again: connections, mappings, processes and threads.
#include <algorithm>
#include <set>

#include "base/word_lists.h"
#include "diagnose/patterns.h"

namespace systoll {
namespace {

constexpr const char* kMaps = "mmap mmap2 mremap mprotect";
constexpr const char* kUnmaps = "munmap madvise brk";
constexpr const char* kForks = "fork vfork clone clone3";
constexpr const char* kWithExec =
    "execve* open* *stat* *access* readlink* close lseek ioctl fcntl* getdents64";

// Its processes that came and went. Long-lived workers beside a few of those do not count.
double short_lived(const Scope& scope) {
    double exits = 0;
    for (const ProcessRow* member : scope.program->members) exits += real(member->exits);
    return exits >= kRepeatedOperations && 2 * exits >= real(scope.program->processes) ? exits : 0;
}

Claim exits_of(const Scope& scope) {
    return scope.outside_calls(scope.costs().other_kernel_ns());
}

// The part of a program's CPU time that went on starting and ending its processes.
Claim starting_cost(const Scope& scope) {
    const double each_ns = scope.cpu_ns() / real(scope.program->processes);
    if (short_lived(scope) == 0 || each_ns > kShortestTroubleNs) return {};
    if (each_ns <= kShortLifeNs)
        return scope.pick([](const TreeLeaf& leaf) { return !leaf.is_wait(); });
    return scope.pick_calls(kWithExec) + scope.pick_calls(kMaps) + scope.pick_calls(kUnmaps) +
           exits_of(scope);
}

}  // namespace

// It is the one whose waits it ended most often, or else the one in its cgroup that forked most.
const Scope* parent_of(const Scope& child) {
    const bool runs_command = 2 * child.successes("execve*") >= short_lived(child);
    const Scope* parent = nullptr;
    std::pair<double, double> most;
    for (const Scope& other : child.all) {
        const double forks = other.forks;
        if (forks < kRepeatedOperations || &other == &child) continue;
        double wake_ups = 0;
        for (const TreeLeaf& leaf : other.leaves) {
            if (leaf.wait == nullptr || cause_of_rule(leaf.rule) != CAUSE_PROCESS) continue;
            for (const WakerRow& waker : leaf.wait->wakers)
                wake_ups += waker.program == child.program ? real(waker.count) : 0;
        }
        const bool is_near =
            other.program->sum->cgroup == child.program->sum->cgroup && runs_command;
        if ((wake_ups > 0 || is_near) && std::pair(wake_ups, forks) > most) {
            most = {wake_ups, forks};
            parent = &other;
        }
    }
    return parent;
}

Figure cpu_ns_of_a_life(const Scope& scope) {
    double ns = 0;
    for (const ProcessRow* member : scope.program->members)
        ns += member->exits > 0 ? member->costs.cpu_ns.value_or(0) : 0;
    const double lives = short_lived(scope);
    return lives > 0 && ns >= kMostOfThem * scope.cpu_ns() ? Figure(ns / lives) : std::nullopt;
}

Found find_connection_churn(const Scope& scope) {
    std::set<const ObjectRow*> churned;
    double connections = 0;
    double exchanges = 0;
    for (const ObjectRow* row : scope.objects) {
        if (!is_socket(row->object) || row->object->kind == "udp") continue;
        double made = 0;
        for (const CallUse& use : row->calls) {
            if (wait_class_of(use.call) == CLASS_CONNECT) made += real(use.total.calls());
            if (wait_class_of(use.call) == CLASS_ACCEPT)
                made += real(use.total.calls() - use.total.sums[USE_ERRORS]);
        }
        if (made < kRepeatedSetUps || real(row->total.moving_calls) > 2 * kCallsForAMessage * made)
            continue;
        churned.insert(row);
        connections += made;
        exchanges += real(row->total.moving_calls);
    }
    if (churned.empty()) return {};
    const Claim there = scope.pick([&](const TreeLeaf& leaf) {
        return churned.contains(leaf.row) && (call_traits(leaf.call) & TRAIT_BYTES) == 0;
    });
    const Claim claim = there + scope.pick([](const TreeLeaf& leaf) {
        return leaf.rule == RULE_CONNECTING || leaf.is_calls(
                                                   "accept* socket connect shutdown getsockname "
                                                   "getpeername epoll_ctl setsockopt getsockopt");
    });
    // If connecting is slow, the peer is the cause.
    if (there.empty() || !scope.matters(claim) ||
        claim.wait_ns > connections * kLargeShare * kSynTimeoutNs)
        return {};
    const bool accepts = there.longest().object->side == "listener";
    return Match{
        .id = "connection-churn",
        .claim = claim,
        .evidence = fmt::format("{} {} connections{}, with {:.1f} reads and writes on each",
                                accepts ? "accepted" : "made", format_count(connections),
                                places_text(there), exchanges / connections),
        .remedy =
            !accepts && 2 * exchanges < connections
                ? "Nothing passes on most of them, so the peer is most likely refusing or closing "
                  "them. Check the address and that the peer is up, and back off between tries" +
                      code_text(scope, there)
            : accepts
                ? "Either it has keep-alive off or its clients do not reuse connections; a reply "
                  "with Connection: close shows the first. Idle ones will hold some memory"
                : "Keep a pool of open connections, as large as the number in use at once. Idle "
                  "ones will hold some memory" +
                      code_text(scope, there),
        .object = object_of(there),
        .tab = "Objects"};
}

Found find_mapping_churn(const Scope& scope) {
    const Claim unmaps = scope.pick_calls(kUnmaps);
    const Claim faults = scope.faults();
    // A heap that only grows has faults too, but gives nothing back. Each new process grows one.
    if (cpu_ns_of_a_life(scope) ||
        unmaps.calls < kRepeatedSetUps * real(scope.program->processes) ||
        unmaps.cpu_ns < kSmallShare * faults.cpu_ns)
        return {};
    const Claim calls = unmaps + scope.pick_calls(kMaps);
    const Claim claim = calls + faults;
    if (!scope.matters(claim, kNotableShare)) return {};
    double copying_ns = 0;
    for (const CodeLeaf* leaf : code_leaves(scope, faults)) {
        const bool copies = std::ranges::any_of(leaf->stack->frames, [](const FrameRef& frame) {
            return frame->layer != Layer::kKernel && is_in("*memcpy* *memmove*", frame->function);
        });
        copying_ns += copies ? real(leaf->ns) : 0;
    }
    const Claim files = scope.pick([&](const TreeLeaf& leaf) {
        return leaf.is_calls(kMaps) && leaf.object && leaf.count >= kFairShare * calls.calls;
    });
    return Match{
        "mapping-churn",
        claim,
        fmt::format("maps and unmaps{} over and over: {}, and {} page faults that took {}",
                    files.empty() ? " memory" : places_text(files, "the file"), calls_text(calls),
                    format_count(scope.usage(USAGE_MINOR_FAULTS)), format_time(faults.cpu_ns)),
        (!files.empty() ? "Keep it mapped, or read it with pread"
         : 2 * copying_ns > faults.cpu_ns
             ? "It copies large buffers into new memory, as when a string or an array grows piece "
               "by piece. Collect the pieces and join them once, or work in place"
             : "Allocate less there, reuse the buffers, or have the allocator keep its memory (in "
               "glibc, raise MALLOC_MMAP_THRESHOLD_ and MALLOC_TRIM_THRESHOLD_), which uses more "
               "of it") +
            code_text(scope, claim),
        object_of(files),
        true};
}

Found find_spawning(const Scope& scope) {
    const double forks = scope.forks;
    if (forks < kRepeatedDelays * kRepeatedOperations) return {};
    const Claim forking = scope.pick_calls(kForks);
    const bool is_dear = 2 * forking.cpu_ns >= kPromptNs * forks;
    const bool are_threads = 2 * scope.successes("exit") >= forks;
    Claim claim = forking + starting_cost(scope);
    if (are_threads)
        claim += scope.pick_calls(kMaps) + scope.pick_calls(kUnmaps) +
                 scope.pick_calls("exit rseq set_robust_list rt_sigprocmask futex");
    // After a fork that copies much, the parent's pages fault again. A new thread's stack faults
    // too.
    if (are_threads || is_dear) claim += exits_of(scope);
    // Its wait for the children is their time again.
    double all_ns = scope.cpu_ns();
    for (const TreeLeaf& leaf : scope.leaves) {
        if (is_held_up(leaf.rule) && !leaf.is_held_by(CAUSE_PROCESS) && !leaf.is_held_by(CAUSE_CPU))
            all_ns += leaf.ns;
    }
    std::multimap<double, std::string, std::greater<>> commands;
    for (const Scope& child : scope.all) {
        if (short_lived(child) == 0 || parent_of(child) != &scope) continue;
        claim += starting_cost(child);
        all_ns += child.cpu_ns();
        commands.emplace(short_lived(child), child.program->name);
    }
    if (claim.cpu_ns < std::max(kLargeShare * all_ns, kSmallShare * scope.span_ns())) return {};
    // Clones that left no process behind are threads that ended with theirs, as part of its life.
    const bool has_children = !commands.empty() || scope.successes("wait4 waitid") > 0 ||
                              forks <= real(scope.program->processes);
    if (!are_threads && !has_children && short_lived(scope) > 0) return {};
    std::vector<std::string> names;
    for (const auto& [count, name] : commands) {
        if (count >= kFairShare * forks) names.push_back(printable(name));
    }
    const char* remedy =
        are_threads     ? "Keep a pool of threads"
        : names.empty() ? (scope.endpoints.empty() && scope.successes("accept*") == 0
                               ? "Keep a pool of processes, or do the work in the program itself"
                               : "Each process serves one connection, so pool the connections")
        : is_dear       ? "Each fork copies its large address space, so use posix_spawn or vfork"
        : scope.is_shell()
            ? "Do that in the shell itself, or give each command many items at once"
            : "Give each command many items at once, or do the work in the program itself";
    return Match{"spawn-heavy", claim,
                 fmt::format("started {} {}{}, at {} of CPU time each to start and end",
                             format_count(forks), are_threads ? "threads" : "processes",
                             names.empty() ? "" : ", mostly " + list_text(names),
                             format_time(claim.cpu_ns / forks)),
                 remedy + code_text(scope, forking), names.empty() ? "" : commands.begin()->second};
}

}  // namespace systoll
