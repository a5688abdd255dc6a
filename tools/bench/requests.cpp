// What does a server that runs flat out lose to the tracing of its requests?
#include "base/text.h"
#include "bench.h"
#include "loop.h"
#include "support/cpus.h"
#include "support/servers.h"
#include "tracer.h"

namespace systoll::bench {
namespace {

using test::operator+;

struct Throughput {
    double per_second;
    double p99_ms;
};

class FlatOutRedis {
public:
    FlatOutRedis() : cpus_(pick_cpus(2)) { test::pin_to(cpus_[0], redis_.pid()); }

    [[nodiscard]] pid_t pid() const { return redis_.pid(); }

    [[nodiscard]] Throughput run(std::uint64_t requests) const {
        const test::Argv client = test::Argv{"taskset", "-c", std::to_string(cpus_[1])} +
                                  redis_.client("redis-benchmark");
        const std::vector<std::string> row =
            split(split(test::run_checked(client + test::Argv{"-t", "get", "--csv", "-n",
                                                              std::to_string(requests)})
                            .out,
                        "\n")
                      .back(),
                  "\",");
        return {std::stod(row.at(1)), std::stod(row.at(6))};
    }

private:
    std::vector<int> cpus_;
    test::Redis redis_;
};

void measure_exact_requests(Session& session) {
    constexpr std::uint64_t kRequests = 40'000;
    const FlatOutRedis redis;
    const auto traced = [&](const test::Argv& options) {
        const Trace trace(redis.pid(), options);
        return redis.run(kRequests).per_second;
    };
    Series losses;
    session.repeat(2 * kMinute,
                   [&] { losses.push_back(100 * (1 - traced({}) / traced({"--no-requests"}))); });
    session.judge("throughput lost to this subject", "%", losses, at_most(4));
}

void measure_budget_requests(Session& session) {
    constexpr std::uint64_t kRequests = 100'000;
    const FlatOutRedis redis;
    Series losses;
    Series p99_rises;
    Series count_errors;
    Series timed;
    session.repeat(3 * kMinute, [&] {
        const Throughput before = redis.run(kRequests);
        Trace trace(redis.pid(), kBudget);
        (void)redis.run(kRequests);
        const Throughput traced = redis.run(kRequests);
        const nlohmann::json row = trace.finish_as_json().at("requests").at(0);
        const Throughput after = redis.run(kRequests);
        losses.push_back(100 *
                         (1 - 2 * traced.per_second / (before.per_second + after.per_second)));
        p99_rises.push_back(100 * (2 * traced.p99_ms / (before.p99_ms + after.p99_ms) - 1));
        count_errors.push_back(100 * std::abs(row.at("count").get<double>() / (2 * kRequests) - 1));
        timed.push_back(100 * row.at("timed").get<double>() / (2 * kRequests));
    });
    session.judge("throughput lost to all of systoll", "%", losses, at_most(1.5));
    session.judge("rise in the client's p99", "%", p99_rises, at_most(5));
    session.judge("error in the count", "%", count_errors, at_most(2));
    session.show("requests that were timed", "%", timed);
}

const Benchmark kExactRequests("requests-exact",
                               "what a flat-out redis loses to the requests of an exact trace",
                               "redis and redis-benchmark each have a CPU, and 50 connections over "
                               "loopback TCP. Exact traces with and without "
                               "`--no-requests` take turns, for 40,000 requests each.",
                               measure_exact_requests);
const Benchmark kBudgetRequests("requests-budget", "what a flat-out redis loses under the budget",
                                "The same redis, under `--budget 1%` with every subject on. A "
                                "round is the second 100,000 requests of a trace, against "
                                "as many before the trace and after it.",
                                measure_budget_requests);

}  // namespace
}  // namespace systoll::bench
