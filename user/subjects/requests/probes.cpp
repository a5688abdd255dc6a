#include "subjects/requests/probes.h"

#include "subjects/program_rows.h"
#include "subjects/requests/collector.h"
#include "trace/interrupt_context.h"
#include "trace/mailbox.h"
#include "trace/subject_probes.h"
#include "trace/use_reader.h"

namespace systoll {
namespace {

void name_objects(DelayCause& cause, const UseReader& uses) {
    for (RequestWork* work : {&cause.work, cause.others_work ? &*cause.others_work : nullptr}) {
        if (work == nullptr || work->object_id == OBJECT_NONE) continue;
        if (const ObjectRef object = named(uses.object(std::exchange(work->object_id, 0))))
            work->object = object->label();
    }
}

void name_objects(Endpoint& endpoint, const UseReader& uses) {
    for (auto& [octave, band] : endpoint.bands) {
        for (const auto& [unnamed, ns] : std::exchange(band.causes_ns, {})) {
            DelayCause cause = unnamed;
            name_objects(cause, uses);
            band.causes_ns[cause] += ns;
        }
    }
    for (SlowRequest& request : endpoint.slowest) {
        for (RequestStep& step : request.steps) name_objects(step.cause, uses);
    }
}

class RequestProbes final : public SubjectProbes {
public:
    explicit RequestProbes(const Probes& probes)
        : probes_(probes),
          has_unix_(probes.kernel_types().has_tracepoint("sock_recv_length") &&
                    probes.kernel_types().has_field("unix_sock.peer")) {
        programs_->rodata->settings = probes.wanted();
        programs_->rodata->tick_ns = tick_ns();
        programs_->rodata->has_unix_probes = has_unix_ ? 1 : 0;
        InterruptContext(probes.kernel_types()).tell(*programs_->rodata);
        EventReader::prepare(programs_);
        bpf_map__set_max_entries(programs_->maps.departures, probes.tables().threads.size());
        bpf_program__set_autoload(programs_->progs.on_unix_read, has_unix_);
        bpf_program__set_autoload(programs_->progs.on_unix_write, has_unix_);
        programs_.share_maps_of(probes.shared_maps());
        programs_.load("request", probes.kernel_types());
        collector_.emplace(programs_, probes);
    }

    [[nodiscard]] const BpfObject* object() const override { return &programs_; }
    // The collector attaches them.
    void attach() override {}
    void begin() override { collector_.value().start(); }

    void close_sample(Sample& sample) override {
        RequestSample requests{{}, !has_unix_};
        ProgramRows programs(sample);
        const std::uint64_t closed_ns = now_ns();
        const auto add = [&](const Flow& flow) {
            const SocketOwner& owner = flow.owner;
            const Object& address = *owner.address->name;
            EndpointKey key{
                owner.comm,   "",           probes_.mailbox().cgroup_path(owner.cgroup_id),
                address.side, address.kind, address.name};
            if (ProcessSample* row = programs.find(owner.process, key.comm, key.cgroup)) {
                std::tie(key.comm, key.script, key.cgroup) =
                    std::tie(row->comm, row->script, row->cgroup);
                for (const std::uint64_t since_ns : flow.in_hand_since_ns)
                    row->request_ages_ns.push_back(time_between(since_ns, closed_ns));
                const OpenSockets& open = flow.sums.open;
                row->serves_one_client |= flow.serves && open.connections == 1 && !open.backlog;
            }
            requests.endpoints[key].add(flow.sums);
        };
        try {
            sample.losses[kLossRequestEvent] +=
                collector_.value().close(load(probes_.tables().ctl->has_ended) != 0, add);
        } catch (const Error& error) {
            sample.of<RequestSample>().unavailable = error.with_remedy();
            return;
        }
        const auto is_quiet = [](const auto& entry) { return entry.second.is_quiet(); };
        // Where nothing passed at all, it matters which sockets were open.
        if (!std::ranges::all_of(requests.endpoints, is_quiet))
            std::erase_if(requests.endpoints, is_quiet);
        requests.bound();
        for (auto& [key, endpoint] : requests.endpoints) {
            name_objects(endpoint, probes_.uses());
            endpoint.bound(RequestSample::kMostCauses, RequestSample::kMostSlowRequests);
        }
        sample.of<RequestSample>().data = std::move(requests);
    }

    [[nodiscard]] std::vector<Check> checks() const override {
        if (has_unix_) return {};
        return {{"Unix requests", false, false, "requests are seen only over TCP",
                 "use Linux 6.3 or later"}};
    }

private:
    const Probes& probes_;
    bool has_unix_;
    RequestSkeleton programs_;
    std::optional<RequestCollector> collector_;
};

}  // namespace

std::shared_ptr<SubjectProbes> load_request_probes(const Probes& probes) {
    if (!probes.targets().requests) throw Error("turned off by --no-requests");
    probes.kernel_types().require({"sched_entity.cfs_rq", "tcp_sock.first_tx_mstamp"}, "5.15");
    return std::make_shared<RequestProbes>(probes);
}

}  // namespace systoll
