// A service that answers requests with a database's help, made by hand.
#pragma once

#include "core/uses.h"
#include "core/wait_rules.h"
#include "samples.h"
#include "subjects/objects/report.h"
#include "subjects/profile/report.h"
#include "subjects/requests/sample.h"
#include "subjects/waits/report.h"

namespace systoll {

struct Service {
    double rate = 100;  // of requests
    double computing_ns = 1e6;
    double background_ns = 1e7;  // each second
    double round_trips = 1;
    double query_ns = 3e5;  // the database's CPU time
    std::uint64_t crossing_ns = kCrossingNs;
    std::uint32_t start = 0;  // each has other pids, ports and containers
    Setup setup = {};
    std::string hot_function = "render";
};

inline Sample service_sample(const Service& service, std::uint64_t seconds) {
    constexpr Call kRecvfrom = 45;
    Sample sample;
    sample.of<ObjectSample>().data.emplace();
    sample.of<WaitSample>().data.emplace();
    sample.of<ProfileSample>().data.emplace();
    RequestSample& requests = sample.of<RequestSample>().data.emplace();
    const std::string address = "127.0.0.1:" + std::to_string(5000 + service.start);
    const std::uint64_t served = scaled(seconds, service.rate);
    const std::uint64_t trips = scaled(served, service.round_trips);
    const auto start = [&](std::uint32_t pid, const char* name,
                           std::uint64_t cpu_ns) -> ProcessSample& {
        ProcessSample& process = add_process(sample, pid + service.start, name, cpu_ns);
        process.cgroup = "/system.slice/docker-" +
                         std::string(64, static_cast<char>('a' + service.start)) + ".scope";
        return process;
    };
    const auto answer = [&](const ProcessSample& process, const char* side, const std::string& name,
                            std::uint64_t count, double ns) {
        Endpoint& endpoint =
            requests.endpoints[{process.comm, "", process.cgroup, side, "tcp", name}];
        endpoint.count = count;
        endpoint.times = timed_calls(count, scaled(1, ns));
    };

    ProcessSample& app =
        start(100, "app",
              scaled(served, service.computing_ns) + scaled(seconds, service.background_ns) +
                  trips * (service.crossing_ns + kProbeNs));
    app.setup = service.setup;
    const std::uint64_t waited_ns = scaled(trips, service.query_ns);
    const ObjectRef peer = make_object("tcp", address, "peer");
    app.usage[USAGE_HELD_NS] = waited_ns;
    app.rows[kRecvfrom] =
        timed_calls(trips, kCrossingNs + scaled(1, service.query_ns), scaled(1, service.query_ns));
    app.rows[kRecvfrom].sums[SUM_CROSSING_NS] = trips * service.crossing_ns;
    add_use(app, make_row_key(ROW_OBJECT, END_FIRST, kRecvfrom), peer, {trips});
    add_wait(app, wait_key(RULE_REPLY, kRecvfrom), peer, trips, waited_ns);
    for (const auto& [function, ns] :
         {std::pair(std::string("route"), 5e5), {service.hot_function, service.computing_ns - 5e5}})
        add_time(app.profile, {.stack = make_stack({make_frame({"main"}), make_frame({function})}),
                               .ns = scaled(served, ns),
                               .samples = 50});
    answer(app, "listener", "0.0.0.0:80", served,
           service.computing_ns + service.round_trips * service.query_ns);
    answer(app, "peer", address, trips, service.query_ns);
    answer(start(200, "db", waited_ns), "listener", address, trips, service.query_ns);
    sample.duration_ns = seconds * kSecond;
    sample.calibration.crossing_ns = real(service.crossing_ns);
    return sample;
}

}  // namespace systoll
