#include "subjects/requests/pairing.h"

#include <bit>

#include "core/figure.h"

namespace systoll {
namespace {

// A small request whose parts come further apart is several messages.
constexpr std::uint64_t kLongestPartGapNs = kMillisecond;
constexpr std::uint32_t kUploadBytes = 16 << 10;
// Past the first, a new process shares a flow; past the second, so does a new address.
constexpr std::size_t kMostProcessFlows = 4096;
constexpr std::size_t kMostFlows = 8192;
constexpr unsigned kRememberedSweeps = 3;
// Fewer may be the steps of its own task, taking turns with others.
constexpr std::uint32_t kTurnsOfSuspension = 4;
constexpr std::size_t kMostPendingTrips = 8;
constexpr std::uint32_t kLongestChain = 256;
// In each second and band, this many are explained at each chance, which then halves.
constexpr std::uint32_t kExplainedAtEachChance = 4;

bool has_new_data(const logged_event& event) {
    return event.kind == LOGGED_READ || (event.flags & SOCKET_HAS_UNREAD) != 0;
}

bool has_lost_a_packet(const socket_state& before, const socket_state& now) {
    return static_cast<std::uint16_t>(now.retransmits - before.retransmits) >
           static_cast<std::uint16_t>(now.needless_retransmits - before.needless_retransmits);
}

}  // namespace

std::shared_ptr<Flow> Pairing::flow_of(const SocketOwner& owner) {
    const ObjectRef& name = owner.address->name;
    const bool serves = name->side == "listener";
    const std::uint64_t program = mix(std::hash<std::string>{}(owner.comm), owner.cgroup_id);
    const auto key_of = [&](TaskId id, std::uint64_t address) {
        return mix(mix(mix(program, id.id), id.start_ns), address);
    };
    if (const auto found = flows_.find(key_of(owner.process, name->hash)); found != flows_.end())
        return found->second;
    SocketOwner shared = owner;
    if (flows_.size() >= kMostProcessFlows) shared.process = {};
    if (flows_.size() >= kMostFlows && !flows_.contains(key_of({}, name->hash)))
        shared.address =
            std::make_shared<SocketAddress>(SocketAddress{make_object("", "", name->side)});
    std::shared_ptr<Flow>& flow = flows_[key_of(shared.process, shared.address->name->hash)];
    if (!flow) flow = std::make_shared<Flow>(Flow{std::move(shared), serves});
    return flow;
}

Pairing::Connection* Pairing::find(const logged_event& event, const SocketOwner* owner) {
    if (const auto found = connections_.find(event.socket.id); found != connections_.end()) {
        // It belongs to the last process that used it, not to one that only holds it.
        if (owner != nullptr && event.kind < LOGGED_CLOSE) found->second.flow = flow_of(*owner);
        return &found->second;
    }
    if (owner == nullptr || connections_.size() >= kMostConnections) return nullptr;
    Connection& connection = connections_[event.socket.id];
    connection.flow = flow_of(*owner);
    connection.is_unix = (event.flags & SOCKET_IS_UNIX) != 0;
    connection.seen_ns = event.kind == LOGGED_SWEEP ? earlier_sweep_ns_ : sweep_ns_;
    connection.last.written_bytes = event.socket.written_bytes;
    connection.first_byte = connection.last.read_bytes = event.socket.read_bytes;
    if (!has_swept_) {
        connection.last = event.socket;
        connection.last.segments -= has_new_data(event) ? 1 : 0;
    }
    if (connection.flow->serves) {
        if ((event.flags & (SOCKET_RECEIVED_LAST | SOCKET_HAS_UNREAD)) == SOCKET_RECEIVED_LAST &&
            !is_one_way(event.socket.segments, owner->segments_sent)) {
            connection.open = {event.socket.arrived_ns, event.socket.arrived_ns};
            connection.last.arrived_ns = event.socket.arrived_ns;
        }
    } else if (event.kind == LOGGED_READ
                   ? event.socket.sent_ns != 0
                   : event.kind == LOGGED_WRITE || (event.flags & SOCKET_SENT_LAST) != 0) {
        connection.last.written_bytes--;
    }
    return &connection;
}

bool Pairing::take(const logged_event& event, const SocketOwner* owner) {
    if (owner != nullptr && owner->address->name->side == "listener" &&
        owner->address->name->kind != "udp")
        has_listeners_ = kRememberedSweeps;
    if (owner != nullptr && (event.flags & SOCKET_IS_UNIX) != 0)
        has_unix_sockets_ = kRememberedSweeps;
    if (owner != nullptr && owner->is_listening) {
        take_listener(event, *owner);
        return true;
    }
    Connection* connection = find(event, owner);
    if (connection == nullptr) return event.kind == LOGGED_CLOSE && owner == nullptr;
    logged_event seen = event;
    if (connection->is_unix) {
        seen.socket.written_bytes = connection->unix_writes;
        seen.socket.sent_ns = connection->last_write_ns;
        seen.socket.segments += connection->last.segments;
    }
    if (event.thread >= threads_.size()) threads_.resize(event.thread + 1);
    if (event.kind == LOGGED_WRITE) {
        write(*connection, seen);
        return true;
    }
    if (connection->seen_ns < missed_until_ns_.at(connection->is_unix ? 1 : 0))
        count_missed(*connection, seen);
    connection->seen_ns = event.time_ns;
    if (event.kind != LOGGED_READ && event.rtt_us != 0) {
        connection->flow->sums.rtt_ns += event.rtt_us * kMicrosecond;
        connection->flow->sums.rtt_readings++;
    }
    if (event.kind == LOGGED_SWEEP && owner != nullptr) {
        sweep(*connection, seen, *owner);
    } else if (event.kind == LOGGED_CLOSE) {
        close(*connection, seen);
        connections_.erase(event.socket.id);
    } else {
        const std::uint32_t segments = connection->last.segments;
        connection->flow->serves ? read_request(*connection, seen) : read_reply(*connection, seen);
        connection->flow->owner.address->segments += seen.socket.segments - segments;
        connection->last.segments = seen.socket.segments;
    }
    return true;
}

// TCP has counted the segments meanwhile.
void Pairing::count_missed(Connection& connection, const logged_event& event) {
    const bool has_new = has_new_data(event);
    const auto missed = static_cast<std::int32_t>(event.socket.segments - connection.last.segments -
                                                  (has_new ? 1 : 0));
    if (missed <= 0 && !connection.is_unix) return;
    Flow& flow = *connection.flow;
    SocketAddress& address = *flow.owner.address;
    if (std::exchange(connection.open, {})) {
        flow.unseen++;
        address.requests++;
    }
    if (!connection.is_unix) {
        flow.unseen += missed * ratio(1, address.requests, address.segments).value_or(1);
        connection.last.segments += missed;
    }
    connection.overlaps = false;
    connection.first_write_ns = connection.last_write_ns = 0;
    if (flow.serves || !has_new) connection.last.written_bytes = event.socket.written_bytes;
}

// An event loop that keeps taking up new requests is not held up, so one that it leaves unanswered
// is waiting for something else.
void Pairing::note_serving(Connection& connection, const logged_event& event) {
    ServingThread& thread = threads_[event.thread];
    if (thread.last_read != 0 && thread.last_read != event.socket.id) {
        const auto left = connections_.find(thread.last_read);
        if (left != connections_.end() && left->second.open)
            left->second.open->suspended_ns = event.time_ns;
    }
    if (event.kind == LOGGED_READ) {
        thread.turns += thread.last_read == 0 ? 1 : 0;
        connection.turn = thread.turns;
    } else if (connection.open && connection.open->reader == event.thread &&
               connection.open->suspended_ns != 0 &&
               thread.turns - std::exchange(connection.turn, thread.turns) >= kTurnsOfSuspension) {
        connection.open->resumed_ns = thread.served_ns;
    }
    thread.last_read = event.kind == LOGGED_READ ? event.socket.id : 0;
    thread.served_ns = event.time_ns;
}

// An event loop reads several replies before it acts on them. A request's own round trips are the
// ones that began soonest after it was read. A peer is asked again on the same connection, or at
// once.
std::shared_ptr<const RoundTrip> Pairing::take_trips(const Connection& connection,
                                                     const logged_event& write) {
    ServingThread& thread = threads_[write.thread];
    auto chosen = thread.trips.end();
    std::uint64_t soonest_ns = kNever;
    for (auto each = thread.trips.begin(); each != thread.trips.end(); ++each) {
        if (!connection.flow->serves) {
            if (each->first == write.socket.id || each->second->end_ns > thread.served_ns)
                chosen = each;
            if (each->first == write.socket.id) break;
            continue;
        }
        for (const RoundTrip* trip = each->second.get();
             connection.open && trip != nullptr && trip->start_ns >= connection.open->read_ns;
             trip = trip->earlier.get()) {
            if (trip->start_ns >= soonest_ns) continue;
            soonest_ns = trip->start_ns;
            chosen = each;
        }
    }
    if (chosen == thread.trips.end()) return nullptr;
    std::shared_ptr<const RoundTrip> trips = std::move(chosen->second);
    thread.trips.erase(chosen);
    return trips;
}

void Pairing::write(Connection& connection, const logged_event& event) {
    if (!connection.flow->serves && connection.open) count(connection);
    if (connection.first_write_ns == 0) connection.first_write_ns = event.time_ns;
    connection.last_write_ns = event.time_ns;
    connection.writer = event.thread;
    connection.unix_writes++;
    if (connection.flow->serves) note_serving(connection, event);
    connection.overlaps |= (event.flags & SOCKET_HAS_UNREAD) != 0;
    if (auto trips = take_trips(connection, event)) connection.trips = std::move(trips);
}

void Pairing::read_request(Connection& connection, const logged_event& event) {
    const socket_state& now = event.socket;
    const bool has_arrived = now.segments != connection.last.segments;
    settle(connection, now, event.time_ns);
    note_serving(connection, event);
    const std::uint64_t missed_until_ns = missed_until_ns_.at(connection.is_unix ? 1 : 0);
    const std::uint64_t arrived_ns = std::min(now.arrived_ns, event.time_ns);
    if (!connection.open) {
        connection.open = {arrived_ns, event.time_ns, 0, 0, event.thread};
        connection.pairs = !std::exchange(connection.overlaps, false) && has_arrived;
        connection.first_byte = connection.last.read_bytes;
        connection.parts = 1;
        connection.has_streamed = false;
        connection.began_unseen = arrived_ns < missed_until_ns && missed_until_ns != kNever;
    } else if (has_arrived) {
        const bool is_upload = now.read_bytes - connection.first_byte > kUploadBytes;
        const bool is_apart = time_between(connection.last.arrived_ns, arrived_ns) >=
                              (is_upload ? kLongestReplyNs : kLongestPartGapNs);
        connection.pairs &= !is_apart;
        connection.parts += is_apart ? 1 : 0;
    }
    connection.last.read_bytes = now.read_bytes;
    if (has_arrived) connection.last.arrived_ns = arrived_ns;
}

void Pairing::read_reply(Connection& connection, const logged_event& event) {
    const socket_state& now = event.socket;
    const bool has_arrived = now.segments != connection.last.segments;
    const std::uint64_t arrived_ns = std::min(now.arrived_ns, event.time_ns);
    RoundTrip trip{
        .end_ns = arrived_ns, .reader = event.thread, .peer = connection.flow->owner.address->name};
    if (now.written_bytes != connection.last.written_bytes) {
        if (connection.open) count(connection);
        const bool has_lost = has_lost_a_packet(connection.last, now);
        // The last write that was seen is not always the last.
        const bool is_resent =
            now.retransmits != connection.last.retransmits && connection.last_write_ns != 0;
        trip.start_ns =
            std::min<std::uint64_t>(arrived_ns, is_resent ? connection.last_write_ns : now.sent_ns);
        trip.sent_ns = has_lost ? std::clamp<std::uint64_t>(now.sent_ns, trip.start_ns, arrived_ns)
                                : trip.start_ns;
        trip.writer = connection.writer;
        trip.earlier = std::move(connection.trips);
        connection.pairs = !std::exchange(connection.overlaps, false) && has_arrived &&
                           (event.flags & SOCKET_HAS_UNACKED) == 0 && now.sent_ns != 0;
        connection.open = {trip.start_ns, event.time_ns, arrived_ns, arrived_ns};
        connection.flow->sums.retransmits +=
            static_cast<std::uint16_t>(now.retransmits - connection.last.retransmits);
        note_answered(connection, now.written_bytes - connection.last.written_bytes);
        connection.last = now;
        connection.has_streamed = false;
        connection.first_write_ns = connection.last_write_ns = connection.writer = 0;
    } else if (connection.open && has_arrived) {
        if (time_between(connection.last.arrived_ns, arrived_ns) >= kLongestReplyNs) {
            connection.pairs = false;
            note_stream(connection, connection.open->arrived_ns, arrived_ns);
        }
        trip.start_ns = trip.sent_ns = std::min(arrived_ns, connection.open->end_ns);
        trip.earlier = connection.open->trips;
        connection.open->written_ns = connection.open->end_ns = arrived_ns;
    } else {
        if (has_arrived && connection.counted_ns != 0)
            note_stream(connection, connection.counted_ns, arrived_ns);
        return;
    }
    if (trip.earlier && trip.earlier->depth >= kLongestChain) trip.earlier.reset();
    trip.depth = trip.earlier ? trip.earlier->depth + 1 : 0;
    auto& pending = threads_[event.thread].trips;
    std::erase_if(pending, [&](const auto& each) { return each.first == event.socket.id; });
    if (pending.size() >= kMostPendingTrips) pending.erase(pending.begin());
    connection.open.value().trips =
        pending.emplace_back(event.socket.id, std::make_shared<const RoundTrip>(std::move(trip)))
            .second;
}

// Counts the open request if it has had its reply, and the open round trip in any case.
void Pairing::settle(Connection& connection, const socket_state& now, std::uint64_t time_ns) {
    const bool has_written = now.written_bytes != connection.last.written_bytes;
    const bool is_resent = now.retransmits != connection.last.retransmits;
    if (!connection.flow->serves) {
        if (connection.open) count(connection);
    } else if (has_written && connection.open) {
        TimedRequest& request = *connection.open;
        request.lost_a_packet = has_lost_a_packet(connection.last, now);
        const std::uint64_t sent_ns = now.sent_ns >= request.arrived_ns ? now.sent_ns : time_ns;
        // The peer had the reply already, if it was sent again for nothing.
        const bool goes_by_write =
            is_resent && !request.lost_a_packet && connection.last_write_ns != 0;
        request.end_ns =
            std::max({goes_by_write ? 0 : sent_ns, connection.last_write_ns, request.read_ns});
        request.written_ns = connection.writer != 0
                                 ? std::max(request.read_ns, connection.last_write_ns)
                                 : request.end_ns;
        request.writer = connection.writer;
        request.trips = std::move(connection.trips);
        request.reply_began_ns = connection.first_write_ns;
        if (!request.lost_a_packet && connection.first_write_ns != 0 &&
            time_between(connection.first_write_ns, request.end_ns) >= kLongestReplyNs) {
            connection.pairs = false;
            note_stream(connection, request.arrived_ns, request.end_ns);
        }
        note_answered(connection, connection.last.read_bytes - connection.first_byte);
        count(connection);
    } else if (has_written && connection.counted_ns != 0) {
        note_stream(connection, connection.counted_ns, now.sent_ns);
    }
    if (!has_written && connection.flow->serves) return;
    connection.flow->sums.retransmits +=
        static_cast<std::uint16_t>(now.retransmits - connection.last.retransmits);
    connection.last.retransmits = now.retransmits;
    connection.last.needless_retransmits = now.needless_retransmits;
    if (!connection.flow->serves) return;
    connection.last.written_bytes = now.written_bytes;
    connection.first_write_ns = connection.last_write_ns = connection.writer = 0;
    connection.trips.reset();
}

void Pairing::count(Connection& connection) {
    TimedRequest request = std::exchange(connection.open, {}).value();
    Endpoint& sums = connection.flow->sums;
    SocketAddress& address = *connection.flow->owner.address;
    sums.count++;
    address.requests++;
    connection.flow->recent += connection.is_unix ? 1 : 0;
    connection.counted_ns = request.arrived_ns;
    if (std::exchange(connection.began_unseen, false)) {
        sums.unseen++;
        return;
    }
    if (!connection.pairs) {
        sums.unpaired++;
        return;
    }
    const std::uint64_t ns = time_between(request.arrived_ns, request.end_ns);
    sums.add_time(ns);
    if (connection.flow->serves) {
        sums.queue_ns += time_between(request.arrived_ns, request.read_ns);
    } else {
        sums.queue_ns += time_between(connection.last.arrived_ns, request.read_ns);
        request.read_ns = request.arrived_ns;
    }
    if (const std::uint64_t second = connection.seen_ns / kSecond; second > address.second) {
        address.second = second;
        address.recent = {};
    }
    const std::uint32_t weight =
        std::bit_floor(address.recent.at(floor_log2(ns))++ / kExplainedAtEachChance + 1);
    random_ = mix(random_, ns);
    if ((random_ & (weight - 1)) == 0) explain_(connection.flow, request, weight);
}

void Pairing::note_answered(Connection& connection, std::uint32_t bytes) {
    if (connection.pairs && (connection.fewest_bytes == 0 || bytes < connection.fewest_bytes))
        connection.fewest_bytes = bytes;
}

void Pairing::note_stream(Connection& connection, std::uint64_t from_ns, std::uint64_t to_ns) {
    connection.flow->sums.streamed.add(
        {std::exchange(connection.has_streamed, true) ? 0U : 1U, time_between(from_ns, to_ns)});
}

void Pairing::estimate_unix(std::uint64_t time_ns) {
    const bool is_seen = missed_until_ns_[1] != kNever;
    if (has_unix_sockets_ == 0 || time_ns <= estimated_ns_) {
        estimated_ns_ = time_ns;
        return;
    }
    const double elapsed_ns = real(time_ns - std::exchange(estimated_ns_, time_ns));
    for (auto& [key, flow] : flows_) {
        const double recent = real(std::exchange(flow->recent, 0));
        if (is_seen) {
            flow->per_ns = recent / elapsed_ns;
        } else {
            flow->unseen += std::max(0.0, flow->per_ns * elapsed_ns - recent);
        }
    }
}

void Pairing::harvest(const std::function<void(const Flow&)>& visit) {
    std::erase_if(flows_, [&](const auto& entry) {
        Flow& flow = *entry.second;
        const std::uint64_t unseen = scaled(1, std::floor(flow.unseen));
        flow.unseen -= real(unseen);
        flow.sums.unseen += unseen;
        flow.sums.count += unseen;
        if (!flow.sums.is_quiet() || flow.sums.open.backlog || flow.sums.open.connections > 0)
            visit(flow);
        flow.sums.open = std::exchange(flow.sums, {}).open;
        return entry.second.use_count() == 1 && !flow.sums.open.backlog;
    });
}

}  // namespace systoll
