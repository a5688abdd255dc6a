// Requests at each listening address and to each peer: their latency, and what fills its tail.
#include <set>

#include "base/text.h"
#include "subjects/requests/probes.h"
#include "subjects/requests/records.h"
#include "subjects/requests/report.h"
#include "subjects/stored_subject.h"

namespace systoll {
namespace {

// Of what a history keeps for each file.
constexpr std::size_t kFilesForEachCause = 16;

class Requests final : public StoredSubject<RequestSample> {
public:
    Requests()
        : StoredSubject("requests", {.name = "requests", .tab = "Requests", .leads = true}) {}

    [[nodiscard]] std::shared_ptr<SubjectProbes> load(const Probes& probes) const override {
        return load_request_probes(probes);
    }

    [[nodiscard]] bool accepts(RowKey /*key*/) const override { return false; }

    void narrow(Sample& sample) const override {
        std::optional<RequestSample>& requests = sample.of<RequestSample>().data;
        if (!requests) return;
        std::set<std::tuple<std::string_view, std::string_view, std::string_view>> programs;
        for (const auto& [id, process] : sample.processes)
            programs.emplace(process.comm, process.script, process.cgroup);
        std::erase_if(requests->endpoints, [&](const auto& entry) {
            return !programs.contains({entry.first.comm, entry.first.script, entry.first.cgroup});
        });
    }

    void thin(Sample& sample, std::size_t kept) const override {
        std::optional<RequestSample>& requests = sample.of<RequestSample>().data;
        if (!requests) return;
        requests->bound(kept);
        for (auto& [key, endpoint] : requests->endpoints)
            endpoint.bound(kept / kFilesForEachCause, kept >= kFilesForEachCause ? 1 : 0);
    }

    void write_lists(ListEncoder& out, const Sample& sample) const override {
        write_endpoints(out, sample);
    }
    std::size_t read_lists(Decoder& in, Sample& sample) const override {
        return read_endpoints(in, sample);
    }

    void add_latencies(const Sample& sample, std::map<std::string, Tally>& times) const override {
        const Maybe<RequestSample>& requests = sample.of<RequestSample>();
        if (!requests) return;
        for (const auto& [key, endpoint] : requests->endpoints) {
            if (key.side == "listener" && endpoint.timed() > 0)
                times[key.script.empty() ? key.comm
                                         : key.comm + ' ' + std::string(last_part(key.script))]
                    .merge(endpoint.times);
        }
    }

    void analyse(const Sample& sample, const View& /*view*/, Interval& into) const override {
        const Maybe<RequestSample>& requests = sample.of<RequestSample>();
        if (requests) {
            into.of<RequestReport>().data = report_requests(*requests, into);
        } else {
            into.of<RequestReport>().unavailable =
                requests.unavailable.empty() ? "they were not recorded" : requests.unavailable;
        }
    }

    [[nodiscard]] Section publish(const Interval& interval) const override {
        return publish_part(interval, {});
    }

    [[nodiscard]] Section publish_part(const Interval& interval,
                                       const Focus& focus) const override {
        const Maybe<RequestReport>& report = interval.of<RequestReport>();
        if (report) return requests_section(interval, *report, focus);
        return {.absences = {{"requests", "requests", "requests", report.unavailable}}};
    }
};

}  // namespace

const Subject& requests_subject() {
    static const Requests subject;
    return subject;
}

}  // namespace systoll
