// Pairing's part in what has had no reply: the sweeps of open sockets, and their closes.
#include "subjects/requests/pairing.h"

namespace systoll {
namespace {

// A sweep does not find a socket that only an io_uring holds.
constexpr std::uint64_t kLongestAbsenceNs = kMinute;
// A protocol's goodbye is followed by the close at once, and no client gives up so soon.
constexpr std::uint64_t kShortestTimeoutNs = 50 * kMillisecond;
// A control frame of HTTP/2 or WebSocket, or TLS's goodbye, with the encryption around it.
constexpr std::uint32_t kLongestControlBytes = 48;
// A head and a body.
constexpr std::uint32_t kMostParts = 2;

bool is_control_message(std::uint32_t bytes, std::uint32_t of_least_request) {
    return bytes > 0 && bytes <= kLongestControlBytes && 2 * bytes < of_least_request;
}

}  // namespace

std::optional<std::uint64_t> Pairing::waiting_since_ns(const Connection& connection,
                                                       const logged_event& event) {
    const socket_state& now = event.socket;
    const bool has_unread = (event.flags & SOCKET_HAS_UNREAD) != 0;
    const std::uint32_t written = now.written_bytes - connection.last.written_bytes;
    if (connection.flow->serves) {
        if (connection.open && written == 0 && connection.parts <= kMostParts &&
            !is_control_message(connection.last.read_bytes - connection.first_byte,
                                connection.fewest_bytes))
            return connection.last.arrived_ns;
        return has_unread ? std::optional(now.arrived_ns) : std::nullopt;
    }
    if (written == 0 || has_unread ||
        is_control_message(written, connection.is_unix ? 0 : connection.fewest_bytes) ||
        is_one_way(connection.is_unix ? connection.unix_writes : connection.segments_sent,
                   now.segments))
        return std::nullopt;
    return connection.last_write_ns != 0 ? connection.last_write_ns : now.sent_ns;
}

void Pairing::close(Connection& connection, const logged_event& event) {
    const bool serves = connection.flow->serves;
    const std::optional<std::uint64_t> since_ns = waiting_since_ns(connection, event);
    // A server that was slow to read a goodbye has kept nobody waiting.
    const std::uint64_t known_ns =
        serves && connection.open ? connection.open->read_ns : since_ns.value_or(0);
    if (since_ns && time_between(known_ns, event.time_ns) >= kShortestTimeoutNs)
        connection.flow->sums.abandoned.add({1, time_between(*since_ns, event.time_ns)});
    if (event.socket.written_bytes - connection.last.written_bytes <= kLongestControlBytes)
        connection.counted_ns = 0;
    settle(connection, event.socket, event.time_ns);
}

void Pairing::begin_sweep(std::uint64_t time_ns, bool is_last) {
    sweeps_++;
    earlier_sweep_ns_ = std::exchange(sweep_ns_, time_ns);
    is_last_sweep_ = is_last;
    for (unsigned* sweeps : {&has_listeners_, &has_unix_sockets_}) *sweeps -= *sweeps > 0 ? 1 : 0;
    for (auto& [key, flow] : flows_) {
        flow->sums.open = {};
        flow->in_hand_since_ns.clear();
    }
}

void Pairing::sweep(Connection& connection, const logged_event& event, const SocketOwner& owner) {
    if (std::exchange(connection.sweep, sweeps_) == sweeps_) return;  // processes share it
    const socket_state& now = event.socket;
    const bool serves = connection.flow->serves;
    if (serves && now.written_bytes != connection.last.written_bytes &&
        connection.first_write_ns == 0)
        connection.first_write_ns = std::min(now.sent_ns, event.time_ns);
    const std::uint64_t reply_began_ns =
        serves ? connection.first_write_ns : connection.last.arrived_ns;
    if (is_last_sweep_ || (time_between(reply_began_ns, event.time_ns) > kLongestReplyNs &&
                           (!serves || (event.flags & SOCKET_HAS_UNACKED) == 0)))
        settle(connection, now, event.time_ns);
    OpenSockets& open = connection.flow->sums.open;
    open.connections++;
    open.zero_windows += (event.flags & SOCKET_HAS_ZERO_WINDOW) != 0 ? 1 : 0;
    connection.segments_sent = owner.segments_sent;
    if (const std::optional<std::uint64_t> since_ns = waiting_since_ns(connection, event)) {
        open.unanswered++;
        if (serves && connection.open) connection.flow->in_hand_since_ns.push_back(*since_ns);
        open.oldest_ns = std::max(open.oldest_ns, time_between(*since_ns, event.time_ns));
    }
}

void Pairing::count_drops(Listener& listener) {
    const SocketOwner& owner = listener.owner;
    Endpoint& sums = flow_of(owner)->sums;
    const std::uint64_t drops = owner.drops - std::exchange(listener.drops, owner.drops);
    if (owner.address->name->kind == "udp") {
        sums.dropped_datagrams += drops;
    } else if (drops > 0) {
        const std::uint64_t all = listen_overflows(owner.process.id);
        sums.drops += std::min(drops, all - std::min(all, std::exchange(listener.overflows, all)));
    }
}

// Of the processes that share a listener, the last to be swept is as a rule a worker.
void Pairing::take_listener(const logged_event& event, const SocketOwner& owner) {
    const auto [entry, is_new] = listeners_.try_emplace(event.socket.id);
    Listener& listener = entry->second;
    if (is_new && !has_swept_) listener.drops = owner.drops;
    // One that is born later may have dropped some by now.
    if (is_new && owner.address->name->kind == "tcp")
        listener.overflows = std::min(listen_overflows(owner.process.id),
                                      has_swept_ ? first_overflows_ : UINT64_MAX);
    listener.sweep = sweeps_;
    listener.event = event;
    listener.owner = owner;
    if (event.kind != LOGGED_CLOSE) return;
    count_drops(listener);
    listeners_.erase(entry);
}

void Pairing::end_sweep() {
    has_swept_ = true;
    std::erase_if(listeners_, [&](const auto& entry) { return entry.second.sweep != sweeps_; });
    for (auto& [id, listener] : listeners_) {
        const SocketOwner& owner = listener.owner;
        count_drops(listener);
        if (owner.address->name->kind == "udp") continue;
        Endpoint& sums = flow_of(owner)->sums;
        sums.open.backlog = sums.open.backlog.value_or(0) + owner.backlog;
        sums.open.waiting += owner.waiting;
        sums.open.unanswered += owner.waiting;
        if (const std::uint64_t since_ns = listener.event.socket.arrived_ns; since_ns != 0)
            sums.open.oldest_ns =
                std::max(sums.open.oldest_ns, time_between(since_ns, listener.event.time_ns));
    }
    for (auto entry = connections_.begin(); entry != connections_.end();) {
        Connection& connection = entry->second;
        const std::uint64_t absent_ns =
            time_between(std::max(connection.seen_ns, connection.last_write_ns), sweep_ns_);
        if (connection.sweep == sweeps_ ||
            (!is_last_sweep_ && absent_ns <= (connection.is_unix ? 0 : kLongestAbsenceNs))) {
            ++entry;
            continue;
        }
        socket_state end = connection.last;
        end.sent_ns = connection.last_write_ns;
        end.written_bytes += end.sent_ns != 0 ? 1 : 0;
        settle(connection, end, end.sent_ns);
        entry = connections_.erase(entry);
    }
}

}  // namespace systoll
