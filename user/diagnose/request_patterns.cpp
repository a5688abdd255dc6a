// What clients feel: dropped connections and datagrams, and a tail far from the median.
#include <algorithm>

#include "diagnose/patterns.h"

namespace systoll {
namespace {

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

bool is_on_cpu(const RequestWork& work) {
    return work.kind == kWorkComputing || work.kind == kWorkInKernel;
}

// Time that a hypervisor steals looks like computing, but meets no sample. A request that waits
// while its thread is free may be a long poll.
bool is_cause(const RequestWork& work) {
    return work.kind != kWorkUnseen && work.kind != kWorkSuspended && work.kind != kWorkEventLoop &&
           work.kind != kWorkOther &&
           (work.kind != kWorkComputing || !work.code.empty() || is_pause(work));
}

// A poll counts as a sleep only if another process ended it with a signal.
bool awaits_turn(const DelayCause& cause) {
    const std::uint8_t kind = cause.work.call ? wait_class_of(*cause.work.call) : CLASS_OTHER;
    return (kind == CLASS_FUTEX || kind == CLASS_EVENT_LOOP) && !cause.is_queued &&
           cause.others_work;
}

// Among threads, that can be how a long poll is handed on.
bool awaits_idle_process(const DelayCause& cause) {
    return awaits_turn(cause) && wait_class_of(*cause.work.call) == CLASS_EVENT_LOOP &&
           cause.others_work->kind == kWorkEventLoop;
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
        const bool is_seen = (is_cause(root) || awaits_idle_process(tail.part->cause)) &&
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
    if (is_on_cpu(root) && !(cause.others_work && cause.work.kind == kWorkAsleep))
        return "Those requests do far more work than the rest. Find what is different in their "
               "input, and limit it, index it or cache the result";
    const RequestWork& wait = is_on_cpu(root) ? cause.work : root;
    switch (wait.call ? wait_class_of(*wait.call) : CLASS_FILESYSTEM) {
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
                "averaged {} for the slowest 1% of its requests on {}, and {} for the median. Of "
                "the difference, {} is {}{}",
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

Found find_listen_overflow(const Scope& scope) {
    for (const EndpointRow* row : scope.endpoints) {
        const OpenSockets& open = row->sums.open;
        const bool is_full = open.waiting > open.backlog.value_or(UINT64_MAX) &&
                             real(open.oldest_ns) >= kSynTimeoutNs;
        if (!row->serves() || (row->sums.drops == 0 && !is_full)) continue;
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
            .remedy = is_full
                          ? "It accepts them more slowly than they come, so add workers or make "
                            "its requests quicker; a larger backlog would only lengthen the queue"
                          : "Each drop costs a client a second or more. Raise the backlog that it "
                            "gives to listen, and net.core.somaxconn if that is lower",
            .object = row->key.name,
            .tab = "Requests",
            .clients_ns = is_own_client ? 0 : real(row->sums.drops + open.waiting) * kSynTimeoutNs};
    }
    return {};
}

// A socket that is only for sending can fill up and do no harm. One loss in a thousand is usual on
// a network.
Found find_dropped_datagrams(const Scope& scope) {
    for (const EndpointRow* row : scope.endpoints) {
        const double lost = real(row->sums.dropped_datagrams);
        if (lost < kRepeatedOperations) continue;
        double calls = 0;
        for (const ObjectRow* each : scope.objects) {
            if (each->object && each->object->name == row->key.name && each->total.read_bytes > 0)
                calls += real(each->total.moving_calls);
        }
        if (calls == 0 || lost < calls / kRepeatedCalls) continue;
        return Match{.id = "packet-loss",
                     .claim = {},
                     .evidence = fmt::format("lost {} on {}, most likely to a full receive buffer",
                                             plural(row->sums.dropped_datagrams, "datagram"),
                                             short_name(row->label())),
                     .remedy = scope.costs().active_ns() >= kMostOfThem * scope.span_ns()
                                   ? "It is too busy to keep up, so do less for each, or read with "
                                     "more threads; a larger buffer only absorbs bursts"
                                   : "It has time to spare, so they come in bursts. Raise "
                                     "SO_RCVBUF, and net.core.rmem_max if that is lower",
                     .object = row->key.name,
                     .tab = "Requests",
                     .clients_ns = scope.span_ns() * lost / (lost + calls)};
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
    const bool computes = is_on_cpu(work) && !is_pause(work);
    // A blocking call comes with work of its own, such as the write before a sync.
    double stall_ns = 0;
    for (const TailPart& part : tail.row->tail.parts) {
        if (&part == tail.part || (part.queues && is_on_cpu(part.cause.work))) stall_ns += part.ns;
    }
    // A call that most requests make is no stall.
    if (!(blocks ? stall_ns >= kPromptNs : computes && tail.ns >= kSlowNs) ||
        (blocks && kUnlikeRatio * scope.successes(call_name(*work.call)) > scope.served()))
        return {};
    return match_of(scope, tail, "blocked-loop",
                    blocks ? "Every connection waits while its event loop is in that call. Make it "
                             "on another thread, or use a form that does not block"
                           : "Every connection waits while its event loop does that. Do it in "
                             "small steps, or on another thread or process");
}

Found find_tail(const Scope& scope) {
    const SlowTail tail = slow_tail(scope);
    if (tail.row == nullptr || tail.ns < kSlowNs || find_blocked_loop(scope)) return {};
    const DelayCause& cause = tail.part->cause;
    const RequestWork& root = tail.root();
    if (root.kind == kWorkRetransmit)
        return match_of(scope, tail, "packet-loss",
                        "TCP waits 200ms or more before it sends a lost packet again. nstat and ip "
                        "-s link show whether this host drops them; if not, look at the path");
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
    if (awaits_idle_process(cause)) {
        Match match = match_of(scope, tail, "lock-contention", "Release the lock sooner");
        match.evidence += ", as a database's session is while its client keeps a transaction open";
        return match;
    }
    if (awaits_turn(cause))
        return match_of(scope, tail, "lock-contention",
                        "Have that thread do its slow work without the lock");
    if (root.call && is_sync(*root.call))
        return match_of(scope, tail, "sync-bound", "Sync in the background, or on a faster disk");
    return match_of(scope, tail, "slow-requests", remedy_for_tail(cause, root));
}

}  // namespace systoll
