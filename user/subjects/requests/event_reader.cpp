#include "subjects/requests/event_reader.h"

#include <bit>

#include "trace/object_names.h"
#include "trace/tables.h"

namespace systoll {
namespace {

constexpr std::size_t kLoggedEvents = 1 << 16;
constexpr std::size_t kShortestLog = 1 << 10;
constexpr std::size_t kLongestLog = 1 << 13;
constexpr std::size_t kSweptAtOnce = 128;
constexpr std::size_t kMostAddresses = 4096;

std::uint64_t report_key(const logged_event& event) {
    return mix(event.time_ns, event.socket.id);
}

}  // namespace

void EventReader::prepare(RequestSkeleton& programs) {
    const std::size_t cpus = possible_cpus();
    const std::size_t each =
        std::clamp(std::bit_floor(kLoggedEvents / cpus), kShortestLog, kLongestLog);
    programs->rodata->events_per_cpu = each;
    bpf_map__set_max_entries(programs->maps.log_heads, cpus);
    bpf_map__set_max_entries(programs->maps.logged_events, cpus * each);
}

EventReader::EventReader(RequestSkeleton& programs)
    : programs_(programs),
      heads_(programs.map_array<log_head>(programs->maps.log_heads)),
      logs_(programs.map_array<logged_event>(programs->maps.logged_events)),
      reported_(programs.map_array<reported_sockets>(programs->maps.reported_sockets)[0]),
      positions_(heads_.size()),
      sweep_(attach(programs->progs.sweep_sockets)) {
    const auto take = [](void* self, void* message, std::size_t size) {
        if (size >= offsetof(socket_report, name.text))
            static_cast<EventReader*>(self)->add_report({static_cast<const char*>(message), size});
        return 0;
    };
    ring_.reset(ring_buffer__new(fd(), take, this, nullptr));
    if (!ring_) throw Error::system("cannot map the BPF ring buffer");
}

const logged_event& EventReader::add_report(std::string_view bytes) {
    std::memcpy(&report_, bytes.data(), bytes.size());
    const name_message& name = report_.name;
    std::string facts(bytes.substr(offsetof(socket_report, name.socket), sizeof(name.socket)));
    facts += bytes.substr(offsetof(socket_report, name.text), name.size);
    auto known = addresses_.find(facts);
    if (known == addresses_.end()) {
        if (addresses_.size() >= kMostAddresses) addresses_.clear();
        known = addresses_
                    .try_emplace(std::move(facts),
                                 std::make_shared<SocketAddress>(SocketAddress{socket_in(name)}))
                    .first;
    }
    owners_[report_key(report_.event)] = {{report_.pid, report_.start_ns},
                                          std::string(name_in(report_.comm)),
                                          report_.cgroup_id,
                                          known->second,
                                          report_.segments_sent,
                                          report_.is_listening != 0,
                                          report_.waiting,
                                          report_.backlog,
                                          report_.drops};
    return report_.event;
}

// All the heads are read first, so that no event is taken without the one that caused it.
std::uint64_t EventReader::collect() {
    std::uint64_t overwritten = 0;
    const std::size_t length = logs_.size() / heads_.size();
    std::vector<std::uint64_t> ends(heads_.size());
    std::ranges::transform(heads_, ends.begin(), [](log_head& head) { return load(head.events); });
    for (std::size_t cpu = 0; cpu < heads_.size(); cpu++) {
        for (std::uint64_t& place = positions_[cpu].events; place < ends[cpu]; place++) {
            logged_event& shared = logs_[cpu * length + (place & (length - 1))];
            const bool is_there = load(shared.sequence) == static_cast<std::uint32_t>(place + 1);
            const logged_event event = shared;
            std::atomic_thread_fence(std::memory_order_acquire);
            if (load(heads_[cpu].events) > place + length) {
                overwritten++;
            } else if (is_there) {
                events_.push_back(event);
            } else {
                break;  // a probe is still writing it
            }
        }
    }
    ring_buffer__consume(ring_.get());
    return overwritten;
}

void EventReader::deliver(const Take& take) {
    if (!std::ranges::is_sorted(events_, {}, &logged_event::time_ns))
        std::ranges::sort(events_, {}, &logged_event::time_ns);
    for (const logged_event& event : events_) {
        if (event.kind >= LOGGED_OFF_CPU || (event.flags & SOCKET_REPORTED) == 0) {
            take(event, nullptr);
            continue;
        }
        auto owner = owners_.extract(report_key(event));
        if (!owner) owner = older_owners_.extract(report_key(event));
        take(event, owner ? &owner.mapped() : nullptr);
    }
    events_.clear();
    older_owners_ = std::exchange(owners_, {});
}

std::uint64_t EventReader::sweep() {
    std::uint64_t overwritten = 0;
    run_iterator(sweep_, kSweptAtOnce * SWEPT_BYTES, [&](std::string_view part) {
        for (; part.size() >= SWEPT_BYTES; part.remove_prefix(SWEPT_BYTES))
            events_.push_back(add_report(part.substr(0, SWEPT_BYTES)));
        overwritten += collect();
        return true;
    });
    return overwritten + collect();
}

void EventReader::forget(std::uint64_t socket_id) {
    store(reported_.sockets[socket_id % REPORTED_SOCKETS].tag, 0);
}

std::uint64_t EventReader::take_spent_ns(request_probes set) {
    std::uint64_t most_ns = 0;
    for (std::size_t cpu = 0; cpu < heads_.size(); cpu++)
        most_ns = std::max(
            most_ns, growth(load(heads_[cpu].spent_ns[set]), positions_[cpu].spent_ns.at(set)));
    return most_ns;
}

}  // namespace systoll
