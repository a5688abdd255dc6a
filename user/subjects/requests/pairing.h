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

#include "base/clock.h"
#include "request_abi.h"
#include "subjects/requests/overflows.h"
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
    std::vector<std::uint64_t> in_hand_since_ns = {};  // as the last sweep found them
    // On Unix sockets: the requests since the last look, and the rate before that.
    std::uint64_t recent = 0;
    double per_ns = 0;
};

struct RoundTrip {
    std::uint64_t start_ns = 0;
    std::uint64_t sent_ns = 0;  // later only if a packet was lost
    std::uint64_t end_ns = 0;
    std::uint32_t writer = 0;
    std::uint32_t reader = 0;
    ObjectRef peer = {};
    // The one that its writer was acting on.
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
    std::uint64_t reply_began_ns = 0;
    // In between, its thread read and answered one other request after another.
    std::uint64_t suspended_ns = 0;
    std::uint64_t resumed_ns = 0;
};

// A reply has ended once it has been quiet for this long, and is a stream if it goes on for longer.
constexpr std::uint64_t kLongestReplyNs = kSecond;

inline std::uint64_t time_between(std::uint64_t from_ns, std::uint64_t to_ns) {
    return to_ns - std::min(from_ns, to_ns);
}

// pairing.cpp follows the reads and writes, and unanswered.cpp the sweeps and closes.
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

    // No counter tells what Unix sockets carry unseen, so their last rate stands for it.
    void estimate_unix(std::uint64_t time_ns);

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
        // Its writes since then.
        std::uint64_t first_write_ns = 0;
        std::uint64_t last_write_ns = 0;
        std::uint32_t writer = 0;
        std::uint32_t unix_writes = 0;
        std::shared_ptr<const RoundTrip> trips = {};
        // The request that has been read, or the round trip whose reply has begun.
        std::optional<TimedRequest> open = {};
        std::uint32_t first_byte = 0;
        std::uint32_t fewest_bytes = 0;  // of a request that was answered
        std::uint32_t parts = 0;
        std::uint32_t segments_sent = 0;
        std::uint32_t turn = 0;        // of its reader
        std::uint64_t counted_ns = 0;  // the start of the last one
        bool has_streamed = false;
        bool pairs = true;
        bool overlaps = false;      // the next one does not pair
        bool began_unseen = false;  // so it may have waited for the probe to be attached
        bool is_unix = false;
    };
    struct ServingThread {
        // The round trips that it has finished and not yet acted on, with their connections.
        std::vector<std::pair<std::uint64_t, std::shared_ptr<const RoundTrip>>> trips;
        std::uint64_t last_read = 0;  // the connection, unless it has written to any since
        std::uint64_t served_ns = 0;  // its last read or write of a request
        std::uint32_t turns = 0;      // from writing a reply to reading a request
    };
    struct Listener {
        std::uint32_t drops = 0;
        std::uint64_t overflows = 0;  // its namespace's, when its drops last grew
        std::uint32_t sweep = 0;
        logged_event event{};
        SocketOwner owner = {};
    };

    void count_drops(Listener& listener);
    std::shared_ptr<Flow> flow_of(const SocketOwner& owner);
    Connection* find(const logged_event& event, const SocketOwner* owner);
    void count_missed(Connection& connection, const logged_event& event);
    void read_request(Connection& connection, const logged_event& event);
    void read_reply(Connection& connection, const logged_event& event);
    void write(Connection& connection, const logged_event& event);
    void sweep(Connection& connection, const logged_event& event, const SocketOwner& owner);
    void settle(Connection& connection, const socket_state& now, std::uint64_t time_ns);
    std::shared_ptr<const RoundTrip> take_trips(const Connection& connection,
                                                const logged_event& write);
    void note_serving(Connection& connection, const logged_event& event);
    void close(Connection& connection, const logged_event& event);
    void count(Connection& connection);
    static void note_answered(Connection& connection, std::uint32_t bytes);
    static void note_stream(Connection& connection, std::uint64_t from_ns, std::uint64_t to_ns);
    // Absent unless a reply is due.
    static std::optional<std::uint64_t> waiting_since_ns(const Connection& connection,
                                                         const logged_event& event);
    void take_listener(const logged_event& event, const SocketOwner& owner);

    Explain explain_;
    std::unordered_map<std::uint64_t, Connection> connections_;
    std::unordered_map<std::uint64_t, Listener> listeners_;
    std::unordered_map<std::uint64_t, std::shared_ptr<Flow>> flows_;
    std::vector<ServingThread> threads_;  // by slot
    std::array<std::uint64_t, 2> missed_until_ns_{};
    std::uint32_t sweeps_ = 0;
    std::uint64_t sweep_ns_ = 0;
    std::uint64_t earlier_sweep_ns_ = 0;
    std::uint64_t estimated_ns_ = 0;
    std::uint64_t random_ = 1;
    std::uint64_t first_overflows_ = listen_overflows(0);
    bool has_swept_ = false;  // until then, what a socket has done came before the trace
    bool is_last_sweep_ = false;
    // For how many more sweeps.
    unsigned has_listeners_ = 0;
    unsigned has_unix_sockets_ = 0;
};

}  // namespace systoll
