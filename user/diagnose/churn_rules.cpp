// The rules for what is set up and torn down again and again.
#include <fmt/core.h>

#include <algorithm>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "diagnose/rules.h"

namespace systoll {
namespace {

constexpr const char* kLookups =
    "open openat openat2 stat stat64 lstat lstat64 newfstatat fstatat64 statx access faccessat "
    "faccessat2 readlink readlinkat statfs getxattr lgetxattr";
constexpr const char* kOpens = "open openat openat2";
// What a program does to a file each time that it opens one.
constexpr const char* kWithOpens =
    "close fstat fstat64 newfstatat statx lseek ioctl fcntl getdents64";
constexpr const char* kWithConnections =
    "accept accept4 socket connect shutdown setsockopt getsockopt getsockname getpeername "
    "epoll_ctl";
constexpr const char* kMaps = "mmap mmap2 mremap mprotect";
constexpr const char* kUnmaps = "munmap madvise brk";
constexpr const char* kForks = "fork vfork clone clone3";
constexpr const char* kWithThreads = "exit rseq set_robust_list rt_sigprocmask futex";
constexpr double kShortestLookupsNs = 30 * kMillisecond;
constexpr double kFewestRepeats = 10;
constexpr double kFewestConnections = 100;
constexpr double kMostCallsOnAConnection = 8;  // that move data
constexpr double kFewestUnmaps = 100;
constexpr double kFewestChildren = 30;
// Of a process that takes less CPU time than this, nearly all goes on starting and ending.
constexpr double kShortLifeNs = 5 * kMillisecond;
constexpr double kLongLifeNs = 50 * kMillisecond;
constexpr double kDearForkNs = kMillisecond;

void take_named(const Ledger& ledger, Claim& claim, std::string_view names) {
    for (const SyscallRow& row : ledger.syscalls()) {
        if (is_named(row.call, names)) ledger.take(claim, row);
    }
}

// Under a budget, each call that was seen stands for many.
double calls_for_each_seen(const Ledger& ledger) {
    const std::uint64_t seen = ledger.costs.tally.seen().value_or(0);
    return ledger.costs.tally.estimated && seen > 0 ? ledger.costs.sum(SUM_COUNT) / real(seen) : 1;
}

// Its processes that came and went. Long-lived workers beside a few of those do not count.
double short_lived(const Ledger& ledger) {
    double exits = 0;
    for (const ProcessRow* member : ledger.program.members) exits += real(member->exits);
    return exits >= kFewestChildren && 2 * exits >= real(ledger.program.processes) ? exits : 0;
}

// The part of a program's CPU time that went on starting and ending its processes.
Claim starting_cost(const Ledger& ledger) {
    const double processes = real(ledger.program.processes);
    const double each_ns = *ledger.costs.cpu_ns / processes;
    Claim claim;
    if (short_lived(ledger) == 0 || each_ns > kLongLifeNs) return claim;
    Claim left;
    for (const SyscallRow& row : ledger.syscalls()) ledger.take(left, row);
    // The program's own time may be a part of what another finding has claimed.
    if (each_ns <= kShortLifeNs && ledger.raised().empty()) {
        left.add_outside(std::max(0.0, *ledger.costs.cpu_ns - left.cpu_ns));
        return left;
    }
    for (const char* names : {"execve execveat", kMaps, kUnmaps, kLookups, kWithOpens, kForks})
        take_named(ledger, claim, names);
    claim.add_outside(ledger.fault_ns_left() +
                      ledger.costs.sampled_ns(USAGE_EXIT_SAMPLES).value_or(0));
    return claim;
}

struct Family {
    std::vector<Ledger*> parents;  // the one that started the most first
    std::vector<Ledger*> children;
};

void examine_family(const Family& family) {
    Ledger& parent = *family.parents.front();
    Claim own = starting_cost(parent);
    take_named(parent, own, kForks);
    const double forks = parent.successes(kForks);
    Claim forking;
    take_named(parent, forking, kForks);
    const bool is_dear = forking.cpu_ns >= kDearForkNs * forks;
    const bool are_threads = parent.successes("exit") >= forks / 2;
    if (are_threads) {
        for (const char* names : {kMaps, kUnmaps, kWithThreads}) take_named(parent, own, names);
        own.add_outside(parent.costs.sampled_ns(USAGE_EXIT_SAMPLES).value_or(0));
    }
    // After a fork that copies much, the parent's pages fault again. A new thread's stack faults
    // too.
    if (are_threads || (is_dear && own.outside_ns == 0)) own.add_outside(parent.fault_ns_left());
    double cost_ns = own.cpu_ns;
    double all_ns = *parent.costs.cpu_ns;
    double children = short_lived(parent);
    const Ledger* commonest = &parent;
    for (const Ledger* child : family.children) {
        if (child == &parent) continue;
        cost_ns += starting_cost(*child).cpu_ns;
        all_ns += *child->costs.cpu_ns;
        children += short_lived(*child);
        if (child->program.processes > commonest->program.processes) commonest = child;
    }
    // The parent's other waits are part of the whole; its wait for the children is their time
    // again.
    Claim others;
    parent.take_waits(others, [](const WaitRow& row) {
        return is_held_up(row.rule) && cause_of_rule(row.rule) != CAUSE_PROCESS &&
               row.rule != RULE_RUN_QUEUE;
    });
    if (cost_ns < kLargeShare * (all_ns + others.wait_ns) ||
        cost_ns < 4 * kLeastShareOfSpan * parent.span_ns())
        return;
    for (Ledger* child : family.children) {
        if (child != &parent) child->settle(starting_cost(*child));
    }
    const std::string name = commonest != &parent ? commonest->program.name : "";
    Finding& finding = parent.raise(
        "spawn-heavy", own, {},
        fmt::format("started {} {}{}, at {} of CPU time each to start and end",
                    format_count(std::max(forks, children)), are_threads ? "threads" : "processes",
                    name.empty() ? "" : ", mostly " + printable(name),
                    format_time(cost_ns / std::max(forks, children))),
        are_threads ? "Keep a pool of threads"
        : is_dear && !name.empty()
            ? "Each fork copies its large address space, so use posix_spawn or vfork"
        : name.empty()
            ? "Keep a pool of processes; if each serves one connection, pool the connections"
            : "Give each command many items at once, or do the work in the program itself");
    finding.cost_ns = cost_ns;
    finding.share_pct = 100 * cost_ns / std::max(1.0, all_ns + others.wait_ns);
    finding.object = name;
}

}  // namespace

void find_repeated_lookups(Ledger& ledger) {
    const double fewest = kFewestRepeats * calls_for_each_seen(ledger);
    std::map<std::string_view, double> opens;
    Claim claim;
    const Places places = ledger.take_uses(claim, [&](const ObjectRow& row, const CallUse& use) {
        if (row.object->kind != "path" || !is_named(use.call, kLookups) ||
            real(use.total.calls()) < fewest)
            return false;
        if (is_named(use.call, kOpens) && row.error == 0)
            opens[last_part(row.object->name)] += real(use.total.calls());
        return true;
    });
    // A new process has to look everything up once.
    if (claim.calls < std::max(kFewestCalls, 10 * kFewestRepeats * real(ledger.program.processes)))
        return;
    const Claim lookups = claim;
    ledger.take_uses(claim, [&](const ObjectRow& row, const CallUse& use) {
        const auto opened = opens.find(last_part(row.object->name));
        if (row.object->kind == "path" || opened == opens.end()) return false;
        // Keeping it open would not save what the kernel spends on making up its content.
        if (is_made_up(row.object->name) && use.total.cost_ns() > 3 * lookups.cpu_ns) return false;
        return is_named(use.call, kWithOpens) ||
               (is_named(use.call, "read write") && real(use.total.calls()) <= 3 * opened->second &&
                use.total.sums[USE_BYTES] < 4096 * use.total.calls());
    });
    if (claim.cpu_ns < kShortestLookupsNs || !ledger.matters(claim)) return;
    const char* remedy =
        places.object() == "/etc/localtime"
            ? "The C library checks it each time unless TZ is set, so set TZ=:/etc/localtime"
        : opens.empty() ? "Remember the answer. A change will then be noticed later"
                        : "Keep it open, or keep its content. A change will then be noticed later";
    Finding& finding = ledger.raise("repeated-lookup", claim, places,
                                    fmt::format("looked up the same paths over and over: {}{}",
                                                lookups.calls_text(), places.text()),
                                    fmt::format("{}. {}", remedy, ledger.code_of(lookups)));
    finding.tab = "Objects";
    ledger.expect_gain(finding, claim);
}

void find_connection_churn(Ledger& ledger) {
    Places places;
    double connections = 0;
    double exchanges = 0;
    bool accepts = false;
    std::vector<const ObjectRow*> churned;
    for (const ObjectRow* row : ledger.rows.objects) {
        if (!is_socket(row->object) || row->object->kind == "udp") continue;
        double made = 0;
        for (const CallUse& use : row->calls) {
            if (class_of(use.call) == CLASS_CONNECT) made += real(use.total.calls());
            if (class_of(use.call) == CLASS_ACCEPT)
                made += real(use.total.calls() - use.total.sums[USE_ERRORS]);
        }
        if (made < kFewestConnections ||
            real(row->total.moving_calls) > kMostCallsOnAConnection * made)
            continue;
        churned.push_back(row);
        places.add(row->object, made);
        connections += made;
        exchanges += real(row->total.moving_calls);
        accepts |= row->object->side == "listener";
    }
    if (churned.empty()) return;
    Claim claim;
    take_named(ledger, claim, kWithConnections);
    ledger.take_uses(claim, [&](const ObjectRow& row, const CallUse& use) {
        return (call_traits(use.call) & TRAIT_BYTES) == 0 && std::ranges::count(churned, &row) > 0;
    });
    ledger.take_waits(claim, [](const WaitRow& row) { return row.rule == RULE_CONNECTING; });
    // If connecting is slow, the peer is the cause.
    if (!ledger.matters(claim) || claim.wait_ns > connections * 10 * kMillisecond) return;
    ledger
        .raise("connection-churn", claim, places,
               fmt::format("{} {} connections{}, with {:.1f} reads and writes on each",
                           accepts ? "accepted" : "made", format_count(connections), places.text(),
                           exchanges / connections),
               accepts ? "Allow keep-alive, and have the clients reuse their connections. Idle "
                         "ones will hold some memory"
                       : "Keep a pool of open connections. Idle ones will hold some memory")
        .tab = "Objects";
}

void find_mapping_churn(Ledger& ledger) {
    Claim claim;
    take_named(ledger, claim, kUnmaps);
    const double faults_ns = ledger.fault_ns_left();
    // A heap that only grows has faults too, but gives nothing back.
    if (claim.calls < kFewestUnmaps * real(ledger.program.processes) ||
        claim.cpu_ns < faults_ns / 15)
        return;
    take_named(ledger, claim, kMaps);
    const Claim calls = claim;
    claim.add_outside(faults_ns);
    if (!ledger.matters(claim, 2 * kLeastShare)) return;
    Places places;
    ledger.take_uses(claim, [&](const ObjectRow& row, const CallUse& use) {
        if (is_named(use.call, kMaps) && real(use.total.calls()) >= calls.calls / 8)
            places.add(row.object, use.total.cost_ns());
        return false;
    });
    const Usage& usage = *ledger.costs.usage;
    Finding& finding = ledger.raise(
        "mapping-churn", claim, places,
        fmt::format("maps and unmaps {} over and over: {}, and {} page faults that took {}",
                    places.object().empty() ? "memory" : places.text("the file").substr(1),
                    calls.calls_text(), format_count(real(usage[USAGE_MINOR_FAULTS])),
                    time_text(ledger.costs.sampled_ns(USAGE_FAULT_SAMPLES))),
        fmt::format(
            "{}. {}",
            places.object().empty()
                ? "Reuse the buffers, or have the allocator keep its memory (in glibc, raise "
                  "MALLOC_MMAP_THRESHOLD_ and MALLOC_TRIM_THRESHOLD_), which uses more of it"
                : "Keep it mapped, or read it with pread",
            ledger.code_of(calls)));
    ledger.expect_gain(finding, claim);
}

// No parent is recorded, so a cgroup's short-lived processes go to the program that forked most.
void find_spawning(std::span<Ledger> ledgers) {
    std::map<std::string_view, Family> families;
    for (Ledger& ledger : ledgers) {
        Family& family = families[ledger.program.sum->cgroup];
        if (ledger.successes(kForks) >= kFewestChildren) family.parents.push_back(&ledger);
        if (short_lived(ledger) > 0) family.children.push_back(&ledger);
    }
    for (auto& [cgroup, family] : families) {
        std::ranges::sort(family.parents, std::greater{},
                          [](const Ledger* parent) { return parent->successes(kForks); });
        if (!family.parents.empty()) examine_family(family);
    }
}

}  // namespace systoll
