// Large costs that are not a program's job, and that no other pattern explains.
#include <algorithm>

#include "base/word_lists.h"
#include "diagnose/patterns.h"
#include "subjects/faults/report.h"

namespace systoll {
namespace {

// Empty if nothing particular is known.
std::string remedy_for(Call call) {
    constexpr auto kRemedies = std::to_array<std::pair<const char*, const char*>>({
        {"getpid getppid gettid getuid geteuid getgid getegid uname getcwd getrlimit prlimit64 "
         "sched_getaffinity sysinfo",
         "Its answer seldom changes, so ask once and keep it"},
        {"rt_sigprocmask sigprocmask",
         "swapcontext, sigsetjmp and some lock wrappers set the signal mask each time; use a form "
         "that leaves it alone, such as _setjmp"},
        {"rt_sigaction", "Install the handler once"},
        {"lseek _llseek", "Keep the offset in the program, and use pread and pwrite"},
        {"futex", "Threads hand each other very small jobs, so pass more at a time"},
        {"getrandom", "Ask for a few kilobytes at a time, or seed a generator in the program"},
        {"getrusage times clock_gettime",
         "Read the clock less often, or use one that needs no syscall"},
        {"epoll_ctl", "Register each descriptor once, and leave it there"},
        {"poll ppoll select pselect6",
         "The kernel goes through the whole list each time, so use epoll"},
        {"getdents64 getdents", "List the folder less often, or keep fewer files in it"},
        {"setsockopt", "Set the descriptor up once"},
        {"fcntl flock",
         "If those take locks, as an embedded database does for each statement, do more in each "
         "statement or transaction"},
        {"read write pread64 pwrite64 readv writev", "Move more with each call"},
    });
    for (const auto& [names, remedy] : kRemedies) {
        if (is_named(call, names)) return remedy;
    }
    return "";
}

// With no known cause, it has to be long to be worth a finding.
bool is_costly(const Scope& scope, const Claim& claim) {
    return claim.ns() >= std::max(2 * kShortestTroubleNs, kFairShare * scope.span_ns()) &&
           scope.matters(claim, kLargeShare);
}

// To go through many files is a job too, and so is to hand each request to a pool, whose threads
// then spin and nap for a moment.
Claim avoidable_calls(const Scope& scope) {
    FlatMap<Call, double> files;
    for (const TreeLeaf& leaf : scope.leaves) {
        if (leaf.use == nullptr || !leaf.object ||
            !is_in("file path directory", leaf.object->kind) || is_made_up(leaf.name()))
            continue;
        files[leaf.call]++;
    }
    return scope.pick([&](const TreeLeaf& leaf) {
        const bool hands_over =
            leaf.is_calls("futex* *nanosleep*") && leaf.count < kUnlikeRatio * scope.served();
        return leaf.calls && !hands_over && !is_useful_work(leaf) &&
               files.get(leaf.call) <
                   std::min(kRepeatedSetUps, leaf.calls->sum(SUM_COUNT) / leaf.weight() / 2);
    });
}

}  // namespace

bool is_useful_work(const TreeLeaf& leaf) {
    const std::uint8_t kind = wait_class_of(leaf.call);
    // A poll over a long list is dear whether or not it finds anything.
    if (is_poll(kind) != 0) return kind == CLASS_EVENT_LOOP || leaf.each_ns() < kNoWorkNs;
    if (is_socket_call(leaf.call) ||
        leaf.is_calls("io_uring_enter io_submit io_getevents io_pgetevents*"))
        return true;
    if (!leaf.object || (call_traits(leaf.call) & TRAIT_BYTES) == 0) return false;
    return is_socket(leaf.object) || leaf.object->kind == "anonymous" ||
           (real(leaf.use->sums[USE_BYTES]) >= kBulkBytes * real(leaf.use->moving_calls) &&
            !is_made_up(leaf.name()));
}

Found find_high_toll(const Scope& scope) {
    const Costs& costs = scope.costs();
    if (100 * kNotableShare > costs.toll_pct().value_or(0)) return {};
    const Claim all = avoidable_calls(scope);
    const double crossing_ns = all.calls * costs.sum(SUM_CROSSING_NS) / costs.sum(SUM_COUNT);
    if (crossing_ns < kNotableShare * scope.cpu_ns() || all.calls < kRepeatedCalls ||
        !scope.matters(all))
        return {};
    const std::vector<Claim> calls = split(all, &TreeLeaf::call);
    const Claim& most = *std::ranges::max_element(calls, {}, &Claim::calls);
    const double busy_ns = scope.cpu_ns() + costs.probe_ns + scope.usage(USAGE_RUNNABLE_NS);
    // It may have lived for only a part of the span.
    const double asleep_ns =
        std::max(costs.sum(SUM_BLOCKED_NS), real(costs.longest_in_flight_ns.value_or(0)));
    const bool is_cpu_bound =
        busy_ns >= kMostOfThem * std::min(scope.span_ns(), busy_ns + asleep_ns);
    const std::string remedy = remedy_for(most.longest().call);
    return Match{
        "high-toll",
        all,
        fmt::format("made {}{}, and crossing alone takes {} of its CPU time", calls_text(all),
                    places_text(most), format_percent(100 * crossing_ns / scope.cpu_ns())),
        fmt::format("{}. {}{}",
                    is_cpu_bound ? "It is CPU-bound, so that costs throughput"
                                 : "It mostly waits, so that costs CPU but little throughput",
                    remedy.empty() ? "Make fewer of those calls" : remedy, code_text(scope, most)),
        object_of(most),
        true};
}

// To wait for a peer, a child or another thread is a program's job.
Found find_costly_wait(const Scope& scope) {
    const Claim waits = scope.pick([](const TreeLeaf& leaf) {
        return leaf.rule == RULE_STOPPED || leaf.rule == RULE_PIPE_FULL || leaf.rule == RULE_KERNEL;
    });
    for (const Claim& claim : split(waits, &TreeLeaf::call)) {
        const TreeLeaf& leaf = claim.longest();
        const WakerRow* waker = leaf.wait->waker();
        const ProgramRow* other =
            waker != nullptr && waker->program != scope.program ? waker->program : nullptr;
        // Under a budget, one short sleep that a census met can stand for many others' time.
        if (leaf.rule == RULE_KERNEL && scope.interval->is_estimated() &&
            claim.waits < kRepeatedDelays && claim.ns() < kHungNs / 2)
            continue;
        // In a pipeline the slowest stage sets the pace, and that one is at work.
        if (!is_costly(scope, claim) ||
            (leaf.rule == RULE_PIPE_FULL && waker != nullptr && waker->program != nullptr &&
             (leaf.each_ns() < kPromptNs ||
              (other != nullptr && other->costs().cpu_ns >= kLargeShare * claim.ns()))))
            continue;
        const char* remedy = leaf.rule == RULE_STOPPED ? kRemedyForStop
                             : leaf.rule == RULE_PIPE_FULL
                                 ? "Its reader is too slow, so speed that up or write less"
                                 : "/proc/PID/stack shows where in the kernel it sleeps";
        return Match{.id = "costly-call",
                     .claim = claim,
                     .evidence = fmt::format(
                         "waited {} for {}{}{}{}", format_time(claim.wait_ns), rule_text(leaf.rule),
                         in_call(leaf), places_text(claim),
                         waker != nullptr ? ", woken by " + printable(waker->label()) : ""),
                     .remedy = remedy + code_text(scope, claim),
                     .object = object_of(claim),
                     .waits_for = other};
    }
    return {};
}

Found find_costly_faults(const Scope& scope) {
    const Claim claim = scope.faults();
    if (!is_costly(scope, claim) || real(scope.program->processes) > kRepeatedOperations) return {};
    std::string file;
    if (const auto& report = scope.interval->of<FaultReport>()) {
        for (const MappingRow& row : report->mappings) {
            if (row.program == scope.program && row.file &&
                2 * row.cpu_ns.value_or(0) > claim.cpu_ns)
                file = row.file->name;
        }
    }
    // Any heap that grows has a spell of them, in as many threads as are at work.
    if (file.empty() && 2 * claim.cpu_ns < std::max(scope.span_ns(), scope.cpu_ns())) return {};
    return Match{.id = "costly-call",
                 .claim = claim,
                 .evidence = fmt::format("spent {} in {} page faults{}", format_time(claim.cpu_ns),
                                         format_count(scope.usage(USAGE_MINOR_FAULTS) +
                                                      scope.usage(USAGE_MAJOR_FAULTS)),
                                         file.empty() ? "" : " on " + short_name(file)),
                 .remedy = "Touch less new memory, or use huge pages" + code_text(scope, claim),
                 .object = file,
                 .tab = "I/O"};
}

// The dearest call, with those that cost half as much: they often come as a set.
Found find_costly_call(const Scope& scope) {
    // Without objects, useful work cannot be told from the rest.
    if (!scope.interval->of<ObjectReport>()) return {};
    const std::vector<Claim> calls = split(avoidable_calls(scope), &TreeLeaf::call);
    Claim claim;
    for (const Claim& each : calls) {
        if (2 * each.ns() >= calls[0].ns()) claim += each;
    }
    if (!is_costly(scope, claim) || calls[0].ns() < kNotableShare * scope.cpu_ns()) return {};
    const Call call = calls[0].longest().call;
    const std::string remedy =
        is_made_up(object_of(claim)) && (call_traits(call) & TRAIT_BYTES) != 0
            ? "The kernel makes up its content each time, so read less of it, less often"
        : only_naps(calls[0].longest()) ? "Its threads wake on a short timeout, so have them sleep "
                                          "for longer, or until there is work"
                                        : remedy_for(call);
    return Match{
        "costly-call", claim,
        fmt::format("spent {} in {}{}, at {} each{}", format_time(claim.cpu_ns), calls_text(claim),
                    places_text(claim), format_time(claim.cpu_ns / claim.calls),
                    scope.served() > 0
                        ? fmt::format(" and {} for each request",
                                      format_count(std::round(claim.calls / scope.served())))
                        : ""),
        (remedy.empty() ? "Make fewer of those calls" : remedy) + code_text(scope, claim),
        object_of(claim)};
}

}  // namespace systoll
