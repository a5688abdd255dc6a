// Reads the CPUs' logs and the sockets' reports into one order of time.
#pragma once

#include <deque>

#include "subjects/requests/pairing.h"
#include "trace/bpf_object.h"

// The skeleton names the ABI's types, so it comes after them.
#include "requests.skel.h"

namespace systoll {

using RequestSkeleton = Skeleton<requests_bpf>;

class EventReader {
public:
    // The owner is null unless the event has a report.
    using Take = std::function<void(const logged_event&, const SocketOwner*)>;

    // Sizes the maps, before they are loaded.
    static void prepare(RequestSkeleton& programs);
    explicit EventReader(RequestSkeleton& programs);

    // Readable when a log is filling.
    [[nodiscard]] int fd() const { return bpf_map__fd(programs_->maps.socket_reports); }
    // Each gathers events for `deliver`, and returns how many were overwritten before that.
    std::uint64_t collect();
    std::uint64_t sweep();
    void deliver(const Take& take);
    // Has the probes report it again.
    void forget(std::uint64_t socket_id);
    // By the CPU that has spent the most on those probes since the last time.
    std::uint64_t take_spent_ns(request_probes set);

private:
    struct Position {
        std::uint64_t events = 0;
        std::array<__u64, REQUEST_PROBE_SETS> spent_ns{};
    };

    const logged_event& add_report(std::string_view bytes);

    RequestSkeleton& programs_;
    std::span<log_head> heads_;
    std::span<logged_event> logs_;
    reported_sockets& reported_;
    std::vector<Position> positions_;
    Link sweep_;
    std::unique_ptr<ring_buffer, decltype(&ring_buffer__free)> ring_{nullptr, ring_buffer__free};
    std::vector<logged_event> events_;
    // A report can come a moment before its event.
    std::unordered_map<std::uint64_t, SocketOwner> owners_;
    std::unordered_map<std::uint64_t, SocketOwner> older_owners_;
    std::unordered_map<std::string, std::shared_ptr<SocketAddress>> addresses_;
    socket_report report_{};
};

}  // namespace systoll
