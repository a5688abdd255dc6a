// The requests' part of a Sample. It is kept by program, so it outlives the folding of processes.
#pragma once

#include <compare>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/sample.h"

namespace systoll {

// Recordings keep the numbers.
enum WorkKind : std::uint8_t {
    kWorkUnseen,
    kWorkComputing,
    kWorkInKernel,
    kWorkAsleep,  // in a call, or in a page fault
    kWorkStopped,
    kWorkRunQueue,
    kWorkEventLoop,  // asleep there, or parked by a runtime's scheduler
    kWorkHandOver,   // asleep since before it had the request
    kWorkPeer,
    kWorkRetransmit,
    kWorkSending,
    kWorkOther,      // what there was no room for
    kWorkSuspended,  // while its thread served one request after another
};

// The code of all the computing that is too little to be listed.
constexpr const char* kManyFunctions = "many functions";

// What a thread, or the network, was doing.
struct RequestWork {
    std::uint8_t kind = kWorkUnseen;
    std::optional<Call> call = {};
    std::string object = {};
    std::string code = {};
    std::uint8_t runtime = 0;     // a RuntimeWork
    std::uint64_t object_id = 0;  // the probes', until the object has its name

    auto operator<=>(const RequestWork&) const = default;
};

struct DelayCause {
    bool is_queued = false;  // the request had not been read yet
    RequestWork work = {};
    // Whoever ended that wait, or had the CPU; and what it did for most of the wait.
    std::string other = {};
    std::optional<RequestWork> others_work = {};
    bool is_in_reply = false;  // a part of that had been sent

    auto operator<=>(const DelayCause&) const = default;
};

struct RequestStep {
    DelayCause cause;
    std::uint64_t ns = 0;
    std::uint64_t repeats = 0;  // later steps like it, whose time it has too
};

struct SlowRequest {
    std::uint64_t ns = 0;
    std::vector<RequestStep> steps;  // in the order of time
};

// The account of the requests whose times are within one power of two. Each one that was explained
// stands for those that were passed over.
struct LatencyBand {
    std::uint64_t requests = 0;
    std::map<DelayCause, std::uint64_t> causes_ns;
};

// As the last sweep found them.
struct OpenSockets {
    std::uint64_t connections = 0;
    std::uint64_t unanswered = 0;
    std::uint64_t oldest_ns = 0;
    std::uint64_t zero_windows = 0;
    std::uint64_t waiting = 0;  // to be accepted
    std::optional<std::uint64_t> backlog;
};

struct Outliers {
    std::uint64_t count = 0;
    std::uint64_t longest_ns = 0;

    void add(const Outliers& more) {
        count += more.count;
        longest_ns = std::max(longest_ns, more.longest_ns);
    }
};

struct EndpointKey {
    std::string comm;
    std::string script;
    std::string cgroup;
    std::string side;
    std::string kind;
    std::string name;  // empty for all those that have no row of their own

    auto operator<=>(const EndpointKey&) const = default;
};

// One program's requests at one listening address, or to one peer.
struct Endpoint {
    std::uint64_t count = 0;
    std::uint64_t unseen = 0;    // of those, the ones that are estimated
    std::uint64_t unpaired = 0;  // and the ones that have no time, since they did not pair
    Tally times;
    std::uint64_t queue_ns = 0;  // of the timed ones
    Outliers abandoned;  // their connections closed with no reply, so they are not in the count
    Outliers streamed;   // their replies went on for long
    std::uint64_t rtt_ns = 0;
    std::uint64_t rtt_readings = 0;
    std::uint64_t retransmits = 0;
    std::uint64_t drops = 0;  // of connections
    std::uint64_t dropped_datagrams = 0;
    OpenSockets open;
    std::map<std::uint32_t, LatencyBand> bands;  // by floor_log2
    std::vector<SlowRequest> slowest;

    [[nodiscard]] std::uint64_t timed() const { return times.sums[SUM_COUNT]; }
    [[nodiscard]] bool is_quiet() const {
        return count + abandoned.count + streamed.count + drops + dropped_datagrams + retransmits +
                       open.unanswered + open.zero_windows ==
                   0 &&
               bands.empty();
    }
    void add_time(std::uint64_t ns);
    void add_account(const SlowRequest& request, std::uint64_t weight);
    void add(const Endpoint& other);
    // Keeps that many causes in each band, and whole requests.
    void bound(std::size_t causes, std::size_t requests);
};

struct RequestSample {
    std::map<EndpointKey, Endpoint> endpoints;
    bool lacks_unix = false;

    void extend(const RequestSample& later);
    // Once there are twice `kept`, the lightest lose their names.
    void bound(std::size_t kept = kMostEndpoints);

    static constexpr std::size_t kMostEndpoints = 256;
    static constexpr std::size_t kMostCauses = 6;
    static constexpr std::size_t kMostSlowRequests = 3;
};

// The endpoints are a list of their own; see records.h.
void describe(auto& io, RequestSample& sample) {
    io.field("lacks_unix", sample.lacks_unix);
}

}  // namespace systoll
