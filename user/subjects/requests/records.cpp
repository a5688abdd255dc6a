#include "subjects/requests/records.h"

namespace systoll {

// These are found by their argument's namespace, so they cannot be in an unnamed one.
// NOLINTBEGIN(misc-use-anonymous-namespace)
static void describe(auto& io, RequestWork& work) {
    io.field("kind", work.kind);
    io.field("call", work.call);
    io.field("object", work.object);
    io.field("code", work.code);
    io.field("runtime", work.runtime);
}

static void describe(auto& io, DelayCause& cause) {
    io.field("queued", cause.is_queued);
    describe(io, cause.work);
    io.field("other", cause.other);
    io.field("others_work", cause.others_work);
    io.field("in_reply", cause.is_in_reply);
}

static void describe(auto& io, RequestStep& step) {
    describe(io, step.cause);
    io.field("ns", step.ns);
    io.field("repeats", step.repeats);
}

static void describe(auto& io, SlowRequest& request) {
    io.field("ns", request.ns);
    io.field("steps", request.steps);
}

static void describe(auto& io, LatencyBand& band) {
    io.field("requests", band.requests);
    io.field("causes_ns", band.causes_ns);
}
// NOLINTEND(misc-use-anonymous-namespace)

namespace {

struct EndpointRecord {
    EndpointKey key;
    Endpoint endpoint;
};

void describe(auto& io, EndpointRecord& record) {
    auto& [key, endpoint] = record;
    io.field("comm", key.comm);
    io.field("script", key.script);
    io.field("cgroup", key.cgroup);
    io.field("side", key.side);
    io.field("kind", key.kind);
    io.field("name", key.name);
    io.field("count", endpoint.count);
    io.field("unseen", endpoint.unseen);
    io.field("unpaired", endpoint.unpaired);
    io.field("times", endpoint.times);
    io.field("queue_ns", endpoint.queue_ns);
    io.field("abandoned", endpoint.abandoned.count);
    io.field("longest_abandoned_ns", endpoint.abandoned.longest_ns);
    io.field("streamed", endpoint.streamed.count);
    io.field("longest_streamed_ns", endpoint.streamed.longest_ns);
    io.field("rtt_ns", endpoint.rtt_ns);
    io.field("rtt_readings", endpoint.rtt_readings);
    io.field("retransmits", endpoint.retransmits);
    io.field("drops", endpoint.drops);
    io.field("dropped_datagrams", endpoint.dropped_datagrams);
    io.field("connections", endpoint.open.connections);
    io.field("unanswered", endpoint.open.unanswered);
    io.field("oldest_ns", endpoint.open.oldest_ns);
    io.field("zero_windows", endpoint.open.zero_windows);
    io.field("waiting", endpoint.open.waiting);
    io.field("backlog", endpoint.open.backlog);
    io.field("bands", endpoint.bands);
    io.field("slowest", endpoint.slowest);
}

}  // namespace

void write_endpoints(ListEncoder& out, const Sample& sample) {
    const Maybe<RequestSample>& requests = sample.of<RequestSample>();
    if (!requests) return;
    std::vector<EndpointRecord> records;
    records.reserve(requests->endpoints.size());
    for (const auto& [key, endpoint] : requests->endpoints) records.push_back({key, endpoint});
    out.list("endpoints", records);
}

std::size_t read_endpoints(Decoder& in, Sample& sample) {
    std::vector<EndpointRecord> records;
    in.field("endpoints", records);
    std::optional<RequestSample>& requests = sample.of<RequestSample>().data;
    if (!requests && !records.empty()) requests.emplace();
    for (EndpointRecord& record : records)
        requests.value().endpoints[std::move(record.key)] = std::move(record.endpoint);
    return records.size();
}

}  // namespace systoll
