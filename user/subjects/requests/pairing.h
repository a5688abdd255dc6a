// Pairs requests with their replies, from the probes' events in the order of time. No I/O.
//
// On a connection that was accepted, a request runs from the arrival of its data to the last data
// sent before the next one is read. On one that was made, a round trip runs from the last data sent
// to the last that arrives before the next is sent.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <unordered_map>

#include "request_abi.h"
#include "subjects/requests/sample.h"

namespace systoll {

// What the connections to one address have in common, whoever has them.
struct SocketAddress {
    ObjectRef name;
    // Of what was seen. Their ratio gives a count for what was not.
    std::uint64_t requests = 0;
    std::uint64_t segments = 0;
    // How many requests each band of latency has had in this second.
    std::uint64_t second = 0;
    std::array<std::uint32_t, 64> recent{};
};

// A socket_report, with its name.
struct SocketOwner {
    TaskId process;
    std::string comm;
    std::uint64_t cgroup_id = 0;
    std::shared_ptr<SocketAddress> address;
    std::uint32_t segments_sent = 0;
    bool is_listening = false;
    std::uint32_t waiting = 0;
    std::uint32_t backlog = 0;
    std::uint32_t drops = 0;
};

// One process's connections to one address.
struct Flow {
    SocketOwner owner;
    bool serves = false;
    Endpoint sums = {};
    double unseen = 0;
};

struct RoundTrip {
    std::uint64_t start_ns = 0;
    std::uint64_t sent_ns = 0;  // later only if a packet was lost
    std::uint64_t end_ns = 0;
    std::uint32_t writer = 0;
    std::uint32_t reader = 0;
    ObjectRef peer = {};
    // The one that its writer had just finished, unless that has served anyone since.
    std::shared_ptr<const RoundTrip> earlier = {};
    std::uint32_t depth = 0;
};

// Threads are known by their slots, and 0 is none.
struct TimedRequest {
    std::uint64_t arrived_ns = 0;
    std::uint64_t read_ns = 0;
    std::uint64_t written_ns = 0;
    std::uint64_t end_ns = 0;
    std::uint32_t reader = 0;
    std::uint32_t writer = 0;
    bool lost_a_packet = false;
    std::shared_ptr<const RoundTrip> trips = {};  // the last of them
};

class Pairing {
public:
    static constexpr std::size_t kMostConnections = 1 << 17;

    // It gets a sample of each band's requests, with how many each stands for.
    using Explain =
        std::function<void(const std::shared_ptr<Flow>&, const TimedRequest&, std::uint64_t)>;

    explicit Pairing(Explain explain) : explain_(std::move(explain)) {}

    // Returns false if the socket is not known, and so the event is lost.
    bool take(const logged_event& event, const SocketOwner* owner);
    // Around the events of a sweep. In the last one no reply can grow any more.
    void begin_sweep(std::uint64_t time_ns, bool is_last);
    void end_sweep();
    // Reads of that kind of socket have gone unseen until then, which may be kNever.
    void miss_reads_until(bool of_unix, std::uint64_t time_ns) {
        missed_until_ns_.at(of_unix ? 1 : 0) = time_ns;
    }

    // Visits each flow, and then zeroes its sums.
    void harvest(const std::function<void(const Flow&)>& visit);
    [[nodiscard]] std::size_t connections() const { return connections_.size(); }
    // Lately.
    [[nodiscard]] bool has_listeners() const { return has_listeners_ > 0; }
    [[nodiscard]] bool has_unix_sockets() const { return has_unix_sockets_ > 0; }

private:
    struct Connection {
        std::shared_ptr<Flow> flow;
        socket_state last{};  // as of its last read
        std::uint64_t seen_ns = 0;
        std::uint32_t sweep = 0;
        std::uint32_t rtt_us = 0;
        // Its writes since then.
        std::uint64_t first_write_ns = 0;
        std::uint64_t last_write_ns = 0;
        std::uint32_t writer = 0;
        std::uint32_t unix_writes = 0;
        std::shared_ptr<const RoundTrip> trips = {};
        // The request that has been read, or the round trip whose reply has begun.
        std::optional<TimedRequest> open = {};
        std::uint32_t first_byte = 0;
        bool pairs = true;
        bool overlaps = false;      // the next one does not pair
        bool began_unseen = false;  // so it may have waited for the probe to be attached
        bool is_unix = false;
    };
    struct Listener {
        std::uint32_t drops = 0;
        std::uint32_t sweep = 0;
        logged_event event{};
        SocketOwner owner = {};
    };

    std::shared_ptr<Flow> flow_of(const SocketOwner& owner);
    Connection* find(const logged_event& event, const SocketOwner* owner);
    void count_missed(Connection& connection, const logged_event& event);
    void read_request(Connection& connection, const logged_event& event);
    void read_reply(Connection& connection, const logged_event& event);
    void write(Connection& connection, const logged_event& event);
    void sweep(Connection& connection, const logged_event& event, const SocketOwner& owner);
    void settle(Connection& connection, const socket_state& now, std::uint64_t time_ns);
    void count(Connection& connection);
    void take_listener(const logged_event& event, const SocketOwner& owner);

    Explain explain_;
    std::unordered_map<std::uint64_t, Connection> connections_;
    std::unordered_map<std::uint64_t, Listener> listeners_;
    std::unordered_map<std::uint64_t, std::shared_ptr<Flow>> flows_;
    std::vector<std::shared_ptr<const RoundTrip>> last_trips_;  // by thread
    std::array<std::uint64_t, 2> missed_until_ns_{};
    std::uint32_t sweeps_ = 0;
    std::uint64_t sweep_ns_ = 0;
    std::uint64_t earlier_sweep_ns_ = 0;
    std::uint64_t random_ = 1;
    bool has_swept_ = false;  // until then, what a socket has done came before the trace
    bool is_last_sweep_ = false;
    // For how many more sweeps.
    unsigned has_listeners_ = 0;
    unsigned has_unix_sockets_ = 0;
};

}  // namespace systoll
