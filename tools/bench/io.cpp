// What does it cost to see I/O that is not a syscall? fio's rate, traced and not, by turns.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/error.h"
#include "bench.h"
#include "floor.h"
#include "loop.h"
#include "support/scratch.h"
#include "tracer.h"

namespace systoll::bench {
namespace {

using test::Argv;
using test::operator+;

class Reader {
public:
    explicit Reader(const Argv& options)
        : fio_(Argv{"taskset", "-c", std::to_string(pick_cpus(1)[0]), "fio", "--name=bench",
                    "--thread", "--ioengine=io_uring", "--rw=randread", "--bs=4k", "--size=64m",
                    "--norandommap", "--invalidate=0", "--time_based", "--output-format=json",
                    "--filename=" + scratch_.path("data")} +
               options) {
        test::run_checked({"dd", "if=/dev/urandom", "of=" + scratch_.path("data"), "bs=1M",
                           "count=64", "conv=fsync"});
    }

    // Reads a second. With no options, it is not traced.
    [[nodiscard]] double rate(const Argv& options, const char* time) const {
        const Argv tracer = options.empty() ? Argv{}
                                            : Argv{systoll_path(), "stat", "--json", "-o",
                                                   scratch_.path("report")} +
                                                  options + Argv{"--"};
        const nlohmann::json reads =
            nlohmann::json::parse(test::run_checked(tracer + fio_ + Argv{"--runtime", time}).out)
                .at("jobs")[0]
                .at("read");
        if (!options.empty() && !report().at("estimated") && !report().at("io_uring").is_null() &&
            report()["io_uring"]["operations"][0].at("count") != reads.at("total_ios"))
            throw Error("the trace did not count fio's reads");
        return reads.at("iops");
    }

    [[nodiscard]] nlohmann::json report() const {
        return nlohmann::json::parse(scratch_.read("report"));
    }

private:
    test::Scratch scratch_{"/var/tmp"};
    Argv fio_;
};

// The share of the rate that is lost, against the untraced runs on both sides.
Series loss_pct(
    Session& session, const std::string& label, const Reader& reader, const Argv& options,
    const char* time, const std::function<void()>& after = [] {}) {
    Series rates, lost;
    double before = reader.rate({}, time);
    session.repeat(40 * kSecond, [&] {
        const double traced = reader.rate(options, time);
        after();
        const double earlier = std::exchange(before, reader.rate({}, time));
        rates.push_back(before);
        lost.push_back(100 - 200 * traced / (earlier + before));
    });
    session.show(label + ": untraced", "/s", rates);
    return lost;
}

const Argv kExact{"--budget", "off"};
const Argv kBatched{"--iodepth=32", "--iodepth_batch_submit=32", "--iodepth_batch_complete_min=32"};

void run_cached(Session& session) {
    const Reader reader(kBatched);
    const auto floor = load_pairs(true);
    Series floor_pct;
    const Series lost_pct = loss_pct(session, "depth 32", reader, kExact, "200ms", [&] {
        const double untraced = reader.rate({}, "200ms");
        const std::array links{attach(floor->progs.empty_enter), attach(floor->progs.empty_exit),
                               attach(floor->progs.empty_submit),
                               attach(floor->progs.empty_complete)};
        floor_pct.push_back(100 - 100 * reader.rate({}, "200ms") / untraced);
    });
    session.judge("exact tracing costs", "%", lost_pct, at_most(10));
    session.show("empty probes cost", "%", floor_pct);
    session.judge("exact / empty", "x", {median(lost_pct) / median(floor_pct), lost_pct.size()},
                  at_most(1.4));
}

void run_direct(Session& session) {
    for (const Argv& depth : {kBatched, Argv{"--iodepth=1"}}) {
        const Reader reader(depth + Argv{"--direct=1"});
        const std::string label = depth == kBatched ? "depth 32" : "depth 1";
        session.judge(label + ": exact tracing costs", "%",
                      loss_pct(session, label, reader, kExact, "200ms"), at_most(3));
    }
}

void run_budget(Session& session) {
    const Reader reader(kBatched);
    Series used;
    const Series lost = loss_pct(session, "depth 32", reader, {"--budget", "1%"}, "3s", [&] {
        used.push_back(reader.report().at("overhead").at("busiest_cpu_pct"));
    });
    session.show("a 1% budget costs", "%", lost);
    session.judge("systoll says it took", "%", used, at_most(1.2));
}

const Benchmark kCached(
    "io-cached", "rate that batched io_uring reads of cached data lose",
    "A pinned fio makes 4 KiB random reads of a cached file through io_uring, in batches of 32, "
    "traced and untraced by turns of 200 ms. The cost is the share of its rate that it loses. The "
    "benchmark checks that the trace counted every read.",
    run_cached);
const Benchmark kDirect("io-direct", "rate that direct io_uring reads lose",
                        "As in [io-cached](#io-cached), with direct reads from disk: in batches of "
                        "32, and one at a time.",
                        run_direct);
const Benchmark kIoBudget("io-budget", "rate that the cached reads lose under a budget",
                          "As in [io-cached](#io-cached), under `--budget 1%` and by turns of 3 s.",
                          run_budget);

}  // namespace
}  // namespace systoll::bench
