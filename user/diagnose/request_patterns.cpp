// What clients feel: work that has stopped, dropped connections, and a tail far from the median.
#include <algorithm>
#include <ranges>

#include "diagnose/patterns.h"

namespace systoll {
namespace {

constexpr std::size_t kPlacesNamed = 3;
constexpr const char* kRemedyForLock =
    "The lock is not being released. Look for two locks that are taken in opposite orders, for one "
    "that is taken twice, or for a path that forgets to release it";

const EndpointRow* oldest_unanswered(const Scope& scope, bool serves) {
    const EndpointRow* oldest = nullptr;
    for (const EndpointRow* row : scope.endpoints) {
        const std::uint64_t ns = row->sums.open.oldest_ns;
        if (row->serves() == serves && real(ns) >= kHungNs &&
            (oldest == nullptr || ns > oldest->sums.open.oldest_ns))
            oldest = row;
    }
    return oldest;
}

// With no client, only a wait that always has work behind it. A file lock can be a standby's. An
// unknown wait counts only once most requests have stopped.
bool stops_work(Rule rule, bool has_clients, bool has_stopped) {
    if (rule == RULE_MUTEX || rule == RULE_PIPE_FULL || rule == RULE_KERNEL_LOCK) return true;
    return (has_clients && is_held_up(rule)) ||
           (has_stopped && (rule == RULE_OLD_CHILD || rule == RULE_PIPE || rule == RULE_SOCKET));
}

// Some runtimes wait for a lock in short spells, and the threads of a program that has ended are no
// longer there.
bool was_never_released(const Scope& scope, const TreeLeaf& leaf) {
    if (leaf.rule != RULE_MUTEX || leaf.ns < kHungNs) return false;
    const std::vector<WakerRow>& wakers = leaf.wait->wakers;
    if (scope.program->sum->exited && wakers.empty() && leaf.each_ns() >= kHungNs) return true;
    return wakers.size() == 1 && wakers[0].waker.kind == WAKER_INTERRUPT &&
           kUnlikeRatio * leaf.each_ns() >= kHungNs;
}

std::uint64_t locked_goroutines(const Scope& scope) {
    std::uint64_t count = 0;
    for (const ParkedGoroutines& parked : scope.goroutines)
        count += parked.wait == kGoroutineLock ? parked.count : 0;
    return count;
}

std::string remedy_for_hang(const Scope& scope, Rule rule) {
    if (rule == RULE_STOPPED) return kRemedyForStop;
    if (rule == RULE_PIPE_FULL)
        return "Nothing is reading that pipe. Drain it before waiting for this process, or send "
               "the output to a file";
    if (rule == RULE_FILE_LOCK) return "lslocks names the holder";
    if (cause_of_rule(rule) == CAUSE_NETWORK)
        return "That peer is not answering, so look at it next; and give the call a timeout";
    if (rule == RULE_IN_REQUEST || rule == RULE_SIGNAL_TURN)
        return "They have requests in hand, and wait for something that does not come: a "
               "connection that was "
               "not given back to a pool, a lock in an open transaction, or a wake-up that was "
               "never sent. "
               "That code shows which; a timeout would fail them sooner";
    if (rule != RULE_MUTEX) return "Look at what they wait for; and give the call a timeout";
    const std::vector<StuckRow> others = stuck_in(scope, [](Rule each) {
        return !is_idle(each) && each != RULE_MUTEX && each != RULE_FUTEX;
    });
    if (!others.empty())
        return "The holder may be stuck too: " + stuck_text(std::span(others).first(1));
    return kRemedyForLock;
}

struct SlowTail {
    const EndpointRow* row = nullptr;
    const TailPart* part = nullptr;
    double ns = 0;        // of that part, and if it computes of the others that do
    double requests = 0;  // that were about as slow

    [[nodiscard]] const RequestWork& root() const {
        const DelayCause& cause = part->cause;
        return cause.others_work && cause.work.kind != kWorkPeer ? *cause.others_work : cause.work;
    }
};

bool is_pause(const RequestWork& work) {
    return work.runtime == static_cast<std::uint8_t>(RuntimeWork::kCollector) ||
           work.runtime == static_cast<std::uint8_t>(RuntimeWork::kSafepoint);
}

// Time that a hypervisor steals looks like computing, but meets no sample. A request that waits
// while its thread is free may be a long poll.
bool is_cause(const RequestWork& work) {
    return work.kind != kWorkUnseen && work.kind != kWorkSuspended && work.kind != kWorkEventLoop &&
           work.kind != kWorkOther &&
           (work.kind != kWorkComputing || !work.code.empty() || is_pause(work));
}

// The first that is far above its median, again and again, for a cause that was seen.
SlowTail slow_tail(const Scope& scope) {
    for (const EndpointRow* row : scope.endpoints) {
        const Endpoint& sums = row->sums;
        if (row->tail.parts.empty() || real(sums.timed()) < kRepeatedSetUps ||
            real(sums.unpaired) > kFairShare * real(sums.count) ||
            row->tail.slow_ns < kUnlikeRatio * sums.times.percentile_ns(0.5).value_or(HUGE_VAL))
            continue;
        SlowTail tail{row, row->tail.parts.data()};
        for (const Cell& cell : sums.times.time_cells())
            tail.requests += 2 * real(bucket_middle_ns(cell.index - CELL_TIME)) >= row->tail.slow_ns
                                 ? real(cell.count)
                                 : 0;
        const RequestWork& root = tail.root();
        for (const TailPart& part : row->tail.parts) {
            const bool both_compute =
                root.kind == kWorkComputing && part.cause.work.kind == root.kind;
            tail.ns += &part == tail.part || both_compute ? part.ns : 0;
        }
        // Short stalls come with a busy host: a thread that is preempted leaves a long queue.
        const bool is_crowded = tail.ns < kShortestTroubleNs &&
                                scope.usage(USAGE_RUNNABLE_NS) >= kLargeShare * scope.span_ns();
        const std::optional<RequestWork>& peers = tail.part->cause.others_work;
        const bool is_seen = is_cause(root) &&
                             !(root.kind == kWorkComputing && !is_pause(root) && is_crowded) &&
                             (root.kind != kWorkPeer || !peers || tail.ns >= kShortestTroubleNs ||
                              (is_cause(*peers) && peers->kind != kWorkRunQueue));
        if (is_seen && tail.requests >= kRepeatedDelays &&
            (row->serves() || root.kind == kWorkRetransmit))
            return tail;
    }
    return {};
}

std::string remedy_for_tail(const DelayCause& cause, const RequestWork& root) {
    if (root.kind == kWorkPeer)
        return "That peer is slow for those requests, so look at what they ask of it";
    if (root.kind == kWorkSending)
        return "Those replies are large, or their clients read slowly; a buffering proxy in front "
               "would free the worker";
    if (root.kind == kWorkStopped) return kRemedyForStop;
    if (cause.is_queued)
        return "They wait for a worker that is busy with that, so move it to the background or add "
               "workers";
    if (root.kind == kWorkComputing || root.kind == kWorkInKernel)
        return "Those requests do far more work than the rest. Find what is different in their "
               "input, and limit it, index it or cache the result";
    switch (root.call ? wait_class_of(*root.call) : CLASS_FILESYSTEM) {
        case CLASS_SLEEP:
            return "The request itself sleeps there, as a retry or a poll does. Fix what it "
                   "retries for, or begin with a shorter sleep";
        case CLASS_FUTEX:
        case CLASS_FILE_LOCK:
            return "They wait for a lock, or for a place in a pool. Hold it for less, or enlarge "
                   "the pool";
        case CLASS_AWAIT_CHILD:
        case CLASS_FORK:
            return "They wait for a command. Do its work in the program, or after the reply";
        default:
            return "Do that before the request comes or after the reply, or keep its result";
    }
}

Match match_of(const Scope& scope, const SlowTail& tail, std::string_view id, std::string remedy) {
    const RequestWork& own = tail.part->cause.work;
    const RequestWork& root = tail.root();
    const auto is_its_leaf = [&](const TreeLeaf& leaf) {
        if (root.kind == kWorkComputing) return leaf.branch == Branch::kOwnCode;
        if (root.kind == kWorkPeer)
            return leaf.rule == RULE_REPLY && root.object.ends_with(leaf.name());
        return (leaf.call == root.call || leaf.call == own.call) &&
               leaf.branch != Branch::kUnknown &&
               (leaf.branch != Branch::kIdle || leaf.rule == RULE_TIMER);
    };
    const double lost_ns = tail.requests * tail.ns;
    const Claim claim = scope.spread(lost_ns, is_its_leaf);
    const std::string address = root.object.substr(root.object.rfind(' ') + 1);
    const bool is_diffuse = tail.ns > tail.part->ns && root.code != kManyFunctions;
    if (root.kind == kWorkComputing &&
        (root.code == kManyFunctions || 2 * tail.part->ns < tail.ns) && !claim.empty())
        remedy += ". In all it was " +
                  computing_text(scope, scope.pick(is_its_leaf), scope.costs().active_ns());
    const Tally& times = tail.row->sums.times;
    return {.id = id,
            .claim = claim,
            .evidence = fmt::format(
                "averaged {} for the slowest 1% of its requests on {}, and {} for the median. "
                "Of the difference, {} is {}{}",
                format_time(tail.row->tail.slow_ns), short_name(tail.row->label()),
                time_text(times.percentile_ns(0.5)), format_time(tail.ns),
                printable(cause_text(tail.part->cause)), is_diffuse ? ", among others" : ""),
            .remedy = std::move(remedy),
            .object = root.object.empty()      ? tail.row->key.name
                      : root.kind == kWorkPeer ? address
                                               : root.object,
            .tab = "Requests",
            .clients_ns = lost_ns,
            .tail_ns = tail.ns,
            .waits_for = root.kind == kWorkPeer ? scope.listener_at(address) : nullptr};
}

}  // namespace

Found find_hang(const Scope& scope) {
    const EndpointRow* clients = oldest_unanswered(scope, true);
    const EndpointRow* peer = oldest_unanswered(scope, false);
    const OpenSockets open = clients != nullptr ? clients->sums.open : OpenSockets{};
    // A long poll is unanswered too, but beside it the other requests go on.
    const bool has_stopped = clients != nullptr && real(open.unanswered) * scope.span_ns() >
                                                       real(clients->sums.count) * kHungNs;
    const bool is_pool = clients == nullptr && pool_waits_at_mutex(scope);
    const auto picks = [&](Rule rule) {
        return stops_work(rule, clients != nullptr, has_stopped) &&
               !(is_pool && rule == RULE_MUTEX);
    };
    const std::vector<StuckRow> stuck = stuck_in(scope, picks);
    Match match{"hung", scope.pick([&](const TreeLeaf& leaf) {
                    return std::ranges::any_of(stuck, [&](const StuckRow& row) {
                        return row.rule == leaf.rule && row.call == leaf.call;
                    });
                }),
                stuck_text(stuck), ""};
    const Claim retried = scope.pick(
        [&](const TreeLeaf& leaf) { return !is_pool && was_never_released(scope, leaf); });
    if (!stuck.empty()) {
        match.remedy = remedy_for_hang(scope, stuck[0].rule);
        match.object = named(stuck[0].object) ? stuck[0].object->name : "";
    } else if (!retried.empty()) {
        match.claim = retried;
        std::vector<std::string> code;
        for (const CodeRow& row : code_rows(scope, retried) | std::views::take(kPlacesNamed))
            code.push_back(printable(row.in_context));
        match.evidence =
            fmt::format("{} waited all along for a mutex{}{}",
                        plural(scaled(1, std::max(1.0, retried.ns() / scope.span_ns())), "thread"),
                        code.empty() ? "" : ", from ", list_text(code));
        match.remedy = remedy_for_hang(scope, RULE_MUTEX);
    } else if (has_stopped && locked_goroutines(scope) > open.unanswered / 2) {
        match.evidence = goroutines_text(scope);
        match.remedy = kRemedyForLock;
    } else if (has_stopped && peer != nullptr) {
        match.claim = scope.pick([&](const TreeLeaf& leaf) {
            return leaf.name() == peer->key.name && is_held_up(leaf.rule);
        });
        match.evidence = fmt::format(
            "it has waited {} for {} on {}", time_text(peer->sums.open.oldest_ns),
            plural(peer->sums.open.unanswered, "reply", "replies"), short_name(peer->label()));
        match.remedy =
            "Unless those are long polls, that peer is not answering, so look at it next";
        match.object = peer->key.name;
    } else if (has_stopped && scope.cpu_ns() >= kMostOfThem * scope.span_ns()) {
        match.claim =
            scope.pick([](const TreeLeaf& leaf) { return leaf.branch == Branch::kOwnCode; });
        if (2 * match.claim.ns() < scope.cpu_ns()) return {};
        match.evidence = "it only computes";
        match.remedy = "Look for a loop that does not end, or an input that makes it very slow" +
                       code_text(scope, match.claim);
    } else if (has_stopped && open.waiting > 0 && clients->sums.count == 0) {
        const std::string others =
            stuck_text(stuck_in(scope, [](Rule rule) { return rule != RULE_PARKED; }));
        match.evidence = "it accepts no connections" + (others.empty() ? "" : "; " + others);
        match.remedy =
            "Look for a thread that has died, or for workers that are all kept by idle clients";
    } else if (has_stopped && clients->sums.count == 0 &&
               scope.cpu_ns() < kFairShare * scope.span_ns() &&
               std::max(scope.successes("accept*"), real(clients->sums.abandoned.count)) >=
                   kRepeatedDelays) {
        match.evidence = "clients keep coming, and it answers none, though its threads are free";
        if (!scope.goroutines.empty()) match.evidence += ": " + goroutines_text(scope);
        match.remedy =
            "Unless those are long polls, its tasks or goroutines wait for something within the "
            "program, "
            "such as a lock, a channel, a promise or each other. The runtime's own dump of them "
            "shows what";
    } else {
        return {};
    }
    match.evidence = "is stuck: " + match.evidence;
    match.waits_for = scope.listener_at(match.object);
    if (clients == nullptr) return match;
    match.evidence += fmt::format(
        ". On {}, {} unanswered, the oldest for {}", short_name(clients->label()),
        plural(open.unanswered, "request is", "requests are"), time_text(open.oldest_ns));
    if (match.object.empty()) match.object = clients->key.name;
    match.clients_ns = real(open.unanswered) * std::min(scope.span_ns(), real(open.oldest_ns));
    return match;
}

Found find_listen_overflow(const Scope& scope) {
    for (const EndpointRow* row : scope.endpoints) {
        const OpenSockets& open = row->sums.open;
        const bool is_full = open.waiting > open.backlog.value_or(UINT64_MAX) &&
                             real(open.oldest_ns) >= kSynTimeoutNs;
        if (!row->serves() || row->key.kind == "udp" || (row->sums.drops == 0 && !is_full))
            continue;
        // Its own connections' wait is in the account, and has a finding there.
        const bool is_own_client = std::ranges::any_of(scope.leaves, [&](const TreeLeaf& leaf) {
            return leaf.rule == RULE_CONNECTING && leaf.name() == row->key.name;
        });
        return Match{
            .id = "listen-overflow",
            .claim = {},
            .evidence = fmt::format(
                "{} on {}{}",
                row->sums.drops == 0 ? "has no room for connections"
                                     : "dropped " + plural(row->sums.drops, "attempt to connect",
                                                           "attempts to connect"),
                short_name(row->label()),
                open.backlog ? fmt::format(", whose backlog of {} had {} waiting at the end",
                                           *open.backlog, open.waiting)
                             : ""),
            .remedy = is_full ? "It accepts them more slowly than they come, so add workers or "
                                "make its requests "
                                "quicker; a larger backlog would only lengthen the queue"
                              : "Each drop costs a client a second or more. Raise the backlog that "
                                "it gives to "
                                "listen, and net.core.somaxconn if that is lower",
            .object = row->key.name,
            .tab = "Requests",
            .clients_ns = is_own_client ? 0 : real(row->sums.drops + open.waiting) * kSynTimeoutNs};
    }
    return {};
}

// A socket that is only for sending can fill up and do no harm.
Found find_dropped_datagrams(const Scope& scope) {
    for (const EndpointRow* row : scope.endpoints) {
        if (row->key.kind != "udp" || real(row->sums.drops) < kRepeatedOperations ||
            std::ranges::none_of(scope.objects, [&](const ObjectRow* each) {
                return each->object && each->object->name == row->key.name &&
                       each->total.read_bytes > 0;
            }))
            continue;
        return Match{
            .id = "packet-loss",
            .claim = {},
            .evidence = fmt::format("lost {} on {}, most likely to a full receive buffer",
                                    plural(row->sums.drops, "datagram"), short_name(row->label())),
            .remedy = scope.costs().active_ns() >= kMostOfThem * scope.span_ns()
                          ? "It is too busy to keep up, so do less for each, or read with more "
                            "threads; a larger buffer only absorbs bursts"
                          : "It has time to spare, so they come in bursts. Raise SO_RCVBUF, and "
                            "net.core.rmem_max if that is lower",
            .object = row->key.name,
            .tab = "Requests",
            .clients_ns = scope.span_ns()};
    }
    return {};
}

Found find_blocked_loop(const Scope& scope) {
    const SlowTail tail = slow_tail(scope);
    // Workers that each take one connection at a time poll too.
    const bool has_loop = scope.successes("epoll_wait epoll_pwait* io_uring_enter") > 0 ||
                          (scope.successes("poll ppoll *select*") > 0 &&
                           2 * scope.successes("accept*") < scope.served());
    if (tail.row == nullptr || !tail.part->queues || !has_loop) return {};
    const RequestWork& work = tail.part->cause.work;
    const bool blocks =
        work.kind == kWorkAsleep && work.call && wait_class_of(*work.call) != CLASS_FUTEX;
    const bool computes =
        (work.kind == kWorkComputing || work.kind == kWorkInKernel) && !is_pause(work);
    // A call that most requests make is no stall.
    if (!(blocks || computes) || tail.ns < (blocks ? kPromptNs : kSlowNs) ||
        (blocks && kUnlikeRatio * scope.successes(call_name(*work.call)) > scope.served()))
        return {};
    return match_of(
        scope, tail, "blocked-loop",
        blocks
            ? "Every connection waits while its event loop is in that call. Make it on another "
              "thread, "
              "or use a form that does not block"
            : "Every connection waits while its event loop does that. Do it in small steps, or on "
              "another thread or process");
}

Found find_tail(const Scope& scope) {
    const SlowTail tail = slow_tail(scope);
    if (tail.row == nullptr || tail.ns < kSlowNs || find_blocked_loop(scope)) return {};
    const DelayCause& cause = tail.part->cause;
    const RequestWork& root = tail.root();
    if (root.kind == kWorkRetransmit)
        return match_of(scope, tail, "packet-loss",
                        "TCP waits 200ms or more before it sends a lost packet again. nstat and ip "
                        "-s link show whether "
                        "this host drops them; if not, look at the path");
    if (is_pause(root) || is_pause(cause.work))
        return match_of(scope, tail, "gc-bound",
                        "Keep less on the heap, or use a collector with shorter pauses");
    if (root.kind == kWorkRunQueue) {
        if (tail.ns < kShortestTroubleNs) return {};
        const Claim own =
            scope.pick([](const TreeLeaf& leaf) { return leaf.branch == Branch::kOwnCode; });
        return match_of(scope, tail, "cpu-starved",
                        2 * own.ns() > scope.span_ns() * scope.interval->cpus
                            ? "Its own other work has the CPUs, so limit that or move it. It was " +
                                  computing_text(scope, own, scope.cpu_ns())
                            : "Raise its CPU limit or its weight, or move its rivals");
    }
    if (cause.work.call && wait_class_of(*cause.work.call) == CLASS_FUTEX && !cause.is_queued &&
        cause.others_work)
        return match_of(scope, tail, "lock-contention",
                        "Have that thread do its slow work without the lock");
    if (root.call && is_sync(*root.call))
        return match_of(scope, tail, "sync-bound", "Sync in the background, or on a faster disk");
    return match_of(scope, tail, "slow-requests", remedy_for_tail(cause, root));
}

}  // namespace systoll
