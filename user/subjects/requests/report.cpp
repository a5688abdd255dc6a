#include "subjects/requests/report.h"

namespace systoll {

RequestReport report_requests(const RequestSample& sample, Interval& interval) {
    RequestReport report{{}, sample.lacks_unix};
    if (sample.endpoints.empty()) return report;
    std::map<std::tuple<std::string_view, std::string_view, std::string_view>, ProgramRow*>
        programs;
    for (ProgramRow& program : interval.programs)
        programs[{program.sum->comm, program.sum->script, program.sum->cgroup}] = &program;
    std::map<const ProgramRow*, Endpoint> served;
    for (const auto& [key, sums] : sample.endpoints) {
        const auto found = programs.find({key.comm, key.script, key.cgroup});
        if (sums.is_quiet()) {
            if ((sums.open.backlog || sums.open.connections > 0) && found != programs.end() &&
                !key.name.empty())
                report.quiet.push_back({found->second, key});
            continue;
        }
        const EndpointRow& row = report.rows.emplace_back(EndpointRow{
            found != programs.end() ? found->second : nullptr, key, sums, tail_of(sums)});
        if (!row.serves() || !row.has_requests() || row.program == nullptr) continue;
        Endpoint& all = served[row.program];
        all.count += sums.count;
        all.times.merge(sums.times);
        found->second->requests_per_second = ratio(1e9, all.count, interval.duration_ns);
        found->second->request_p99_ns = all.times.percentile_ns(0.99);
    }
    for (EndpointRow& row : report.rows) row.served = served[row.program].count;
    std::ranges::sort(report.rows, std::greater{}, [](const EndpointRow& row) {
        return std::pair(row.serves(),
                         real(row.sums.times.sums[SUM_SPENT_NS]) + real(row.sums.open.oldest_ns));
    });
    return report;
}

}  // namespace systoll
