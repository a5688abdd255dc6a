// What does tracing add to a null call, and what do other tracers add?
#include <fmt/core.h>

#include <csignal>

#include "base/error.h"
#include "base/text.h"
#include "bench.h"
#include "floor.h"
#include "loop.h"
#include "tracer.h"

namespace systoll::bench {
namespace {

using test::Argv;
using test::Stream;

// Another tracer, restricted to one process.
struct Peer {
    std::string_view name;
    Argv command;
    Stream stream;           // where it prints
    std::string_view ready;  // what it prints once attached; empty if nothing
    std::string_view row;    // the word that marks the line with the count of getppid
    std::size_t column;      // the word of that line which is the count
    double least_seen = 1;   // the share of the calls that it must count
};

Peer syscount(const std::string& pid) {
    const Argv command = with_tracefs({"stdbuf", "-oL", "syscount", "-L", "-p", pid});
    return {"syscount -L", command, Stream::kOut, "Tracing syscalls", "getppid", 1};
}

std::vector<Peer> slow_peers(const std::string& pid) {
    return {
        {"bpftrace histogram", with_tracefs(bpftrace_histogram(pid)), Stream::kOut, "attached",
         "@calls:", 1},
        // It drops events when its ring buffer fills.
        {"perf trace -s", with_tracefs({"perf", "trace", "-s", "-p", pid}), Stream::kErr, "",
         "getppid", 1, 0.5},
        {"strace -c", {"strace", "-c", "-p", pid}, Stream::kErr, "attached", "getppid", 3},
    };
}

std::uint64_t calls_seen(const Peer& peer, const std::string& output) {
    for (const std::string& line : split(output, "\n")) {
        const std::vector<std::string> words = split(line, " \t");
        if (words.size() > peer.column && std::ranges::count(words, peer.row) != 0)
            return to_number(words[peer.column]).value_or(0);
    }
    return 0;
}

// One tracer's rounds.
struct Overhead {
    void add(double before_ns, double traced_ns, double after_ns) {
        untraced_ns.push_back((before_ns + after_ns) / 2);
        added_ns.push_back(traced_ns - untraced_ns.back());
    }

    // What is added scales with the CPU's speed, so each side is taken relative to its own
    // untraced call.
    [[nodiscard]] Series over(const Overhead& other) const {
        Series ratios(added_ns.size());
        for (std::size_t i = 0; i < ratios.size(); ++i)
            ratios[i] = (added_ns[i] / untraced_ns[i]) / (other.added_ns[i] / other.untraced_ns[i]);
        return ratios;
    }

    Series untraced_ns;
    Series added_ns;
};

double null_call_ns(Loop& loop) {
    return loop.run(Call::kGetppid).typical_ns;
}

void wait_until_slowed(Loop& loop, double untraced_ns, const Peer& peer) {
    const std::uint64_t deadline = now_ns() + 20 * kSecond;
    while (null_call_ns(loop) < 3 * untraced_ns)
        if (now_ns() > deadline) throw Error(fmt::format("{} did not attach", peer.name));
}

void measure_peer(const Peer& peer, Loop& loop, Overhead& overhead) {
    const double before = null_call_ns(loop);
    test::Child child(peer.command);
    if (peer.ready.empty()) {
        wait_until_slowed(loop, before, peer);
    } else {
        child.wait_for(peer.stream, peer.ready);
    }
    const Timing traced = loop.run(Call::kGetppid);
    child.signal(SIGINT);
    const test::Outcome outcome = child.wait();
    overhead.add(before, traced.typical_ns, null_call_ns(loop));

    const std::uint64_t seen = calls_seen(peer, child.text(peer.stream));
    if (static_cast<double>(seen) < peer.least_seen * static_cast<double>(traced.calls))
        throw Error(fmt::format("{} saw {} of {} calls:\n{}{}", peer.name, seen, traced.calls,
                                outcome.out, outcome.err));
}

void measure_pair(const bpf_program* on_enter, const bpf_program* on_exit, Loop& loop,
                  Overhead& overhead) {
    const double before = null_call_ns(loop);
    auto links = std::pair(attach(on_enter), attach(on_exit));
    const double traced = null_call_ns(loop);
    links.first.reset();
    links.second.reset();
    overhead.add(before, traced, null_call_ns(loop));
}

void measure_systoll(Loop& loop, Overhead& target, Loop& bystander, Overhead& non_target) {
    const double bystander_before = null_call_ns(bystander);
    const double before = null_call_ns(loop);
    Trace trace(loop.pid());
    const Timing traced = loop.run(Call::kGetppid);
    const double bystander_traced = null_call_ns(bystander);
    trace.finish().check_getppid(traced.calls);
    target.add(before, traced.typical_ns, null_call_ns(loop));
    non_target.add(bystander_before, bystander_traced, null_call_ns(bystander));
}

void run_core(Session& session) {
    const auto pair = load_pairs();
    Loop loop;
    Loop bystander;
    const Peer peer = syscount(std::to_string(loop.pid()));
    Overhead empty, clocks, target, non_target, rival;
    session.repeat(50 * kSecond, [&] {
        measure_pair(pair->progs.empty_enter, pair->progs.empty_exit, bystander, empty);
        measure_pair(pair->progs.clock_enter, pair->progs.clock_exit, bystander, clocks);
        measure_systoll(loop, target, bystander, non_target);
        measure_peer(peer, loop, rival);
    });
    session.show("untraced getppid", "ns", target.untraced_ns);
    session.show("empty pair adds", "ns", empty.added_ns);
    session.show("systoll, non-target, adds", "ns", non_target.added_ns);
    session.show("two clock reads add", "ns", clocks.added_ns);
    session.show("systoll adds", "ns", target.added_ns);
    session.show("syscount -L adds", "ns", rival.added_ns);
    // Empty programs count nothing, so their cost is the only sign that they ran.
    if (median(empty.added_ns) <= 0) throw Error("the empty pair added nothing");
    session.show("clock reads / syscount -L", "x", clocks.over(rival));
    session.judge("systoll / syscount -L", "x", target.over(rival), at_most(0.6));
    session.judge("non-target / empty pair", "x", non_target.over(empty), at_most(1.2));
}

// One kind of call, beside the two programs that only read the clock.
struct Beside {
    std::string_view label;
    Call call;
    double most;
    Overhead clocks{};
    Overhead systoll{};
};

void run_objects(Session& session) {
    constexpr int kTurns = 3;
    const auto pair = load_pairs();
    Loop loop;
    std::vector<Beside> cases{{"getppid", Call::kGetppid, 1.2},
                              {"read 1 B", Call::kRead, 1.5},
                              {"pread 4 KiB", Call::kPread, 1.5},
                              {"stat", Call::kStat, 2.2}};
    const auto time_each = [&] {
        std::vector<Series> turns(cases.size());
        for (std::size_t i = 0; i < kTurns * cases.size(); i++)
            turns[i % cases.size()].push_back(loop.run(cases[i % cases.size()].call).typical_ns);
        Series times;
        for (const Series& each : turns) times.push_back(median(each));
        return times;
    };
    session.repeat(45 * kSecond, [&] {
        const Series before = time_each();
        auto links = std::pair(attach(pair->progs.clock_enter), attach(pair->progs.clock_exit));
        const Series clocked = time_each();
        links.first.reset();
        links.second.reset();
        const Series between = time_each();
        Trace trace(loop.pid());
        const Series traced = time_each();
        if (trace.finish_as_json().at("objects").size() < 2) throw Error("systoll saw no objects");
        const Series after = time_each();
        for (std::size_t i = 0; i < cases.size(); i++) {
            cases[i].clocks.add(before[i], clocked[i], between[i]);
            cases[i].systoll.add(between[i], traced[i], after[i]);
        }
    });
    for (const Beside& each : cases) {
        session.show(fmt::format("{}: systoll adds", each.label), "ns", each.systoll.added_ns);
        session.judge(fmt::format("{}: systoll / two clock reads", each.label), "x",
                      each.systoll.over(each.clocks), at_most(each.most));
    }
}

void run_peers(Session& session) {
    Loop loop;
    for (const Peer& peer : slow_peers(std::to_string(loop.pid()))) {
        Overhead overhead;
        session.repeat(4 * kSecond, [&] { measure_peer(peer, loop, overhead); });
        session.show(fmt::format("{} adds", peer.name), "ns", overhead.added_ns);
    }
}

const Benchmark kOverhead(
    "overhead", "time added to a getppid, beside syscount and the floor",
    "A pinned loop makes null calls, with each tracer attached in turn and limited to the loop's "
    "process. The benchmark checks that it saw the calls. A pair of empty programs is the floor "
    "for any syscall tracer, and a pair that only reads the clock is the floor for timing a call. "
    "`syscount` is that of libbpf-tools. A ratio is of what two tracers add within a round, each "
    "relative to its own untraced call.",
    run_core);
const Benchmark kObjects(
    "objects", "time added to calls with objects, beside only reading the clock",
    "As in [overhead](#overhead), for calls that have an [object](objects.md): a read of "
    "`/dev/zero`, a read from the page cache, and a `stat`, whose path is copied and hashed. "
    "`getppid` has none. Each is held against the two programs that only read the clock.",
    run_objects);
const Benchmark kPeers(
    "peers", "time added to a getppid by bpftrace, perf and strace",
    "As in [overhead](#overhead). bpftrace keeps a latency histogram for each syscall. `perf "
    "trace` drops events when its buffer fills, so it need only count half the calls.",
    run_peers);

}  // namespace
}  // namespace systoll::bench
