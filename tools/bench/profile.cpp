// What does the profile cost its target, and a host that runs many languages?
#include <list>

#include "base/text.h"
#include "bench.h"
#include "loop.h"
#include "support/cpus.h"
#include "support/http.h"
#include "support/runtimes.h"
#include "support/scratch.h"
#include "tracer.h"

namespace systoll::bench {
namespace {

using test::operator+;

double gaps_pct(const char* depth, const test::Argv& options) {
    Job job({"gaps", "2000", depth});
    test::pin_to(pick_cpus(1).front(), job.pid());
    const Trace trace(job.pid(), options);
    job.start();
    return 100 * job.result("lost_ns") / (2 * kSecond);
}

void measure_profile_cost(Session& session) {
    for (const char* depth : {"10", "200"}) {
        Series losses;
        session.repeat(40 * kSecond, [&] {
            losses.push_back(gaps_pct(depth, {}) - gaps_pct(depth, {"--no-profile"}));
        });
        session.judge(std::string("a target loses, with ") + depth + " frames", "%", losses,
                      at_most(0.5));
    }
}

void measure_profile_serve(Session& session) {
    constexpr std::array kChosen{"cpp",         "go",   "rust",    "python", "python_3_9",
                                 "python_3_14", "java", "java_21", "node",   "node_24"};
    constexpr std::uint64_t kRoundNs = 10 * kSecond;
    std::list<test::Child> programs;
    std::vector<std::string> pids;
    for (const test::TestRuntime& runtime : test::all_runtimes()) {
        if (std::ranges::count(kChosen, runtime.name) == 0) continue;
        for (const char* mode : {"compute", "sleep"}) {
            programs.emplace_back(runtime.split + test::Argv{mode, "600"}).read_line();
            pids.push_back(std::to_string(programs.back().pid()));
        }
    }
    const test::Scratch folder("/var/tmp");
    test::Child server({systoll_path(), "serve", "--listen", "127.0.0.1:0", "--history",
                        folder.path("history"), "-p", join(pids, ",")});
    const int port = test::served_port(server);
    sleep_for(kRoundNs);
    session.show("CPU time in the first 10 s", "ms", once(cpu_ns_of(server.pid()) / kMillisecond));
    Series cpu_pct;
    double most_mib = 0;
    session.repeat_times(6, [&] {
        const double before_ns = cpu_ns_of(server.pid());
        test::response_to(port, test::kScrape);
        sleep_for(kRoundNs);
        cpu_pct.push_back(100 * (cpu_ns_of(server.pid()) - before_ns) / kRoundNs);
        most_mib = std::max(most_mib, resident_mib(server.pid()));
    });
    session.judge("share of a CPU", "%", cpu_pct, at_most(1));
    session.judge("most resident", "MiB", {most_mib, cpu_pct.size()}, at_most(128));
}

const Benchmark kProfileCost("profile",
                             "CPU time that the profile takes from a target that computes",
                             "A pinned thread reads the clock for 2 s, and adds up the gaps "
                             "between its readings. Exact traces with "
                             "the profile and with `--no-profile` take turns, and a sample is "
                             "their difference. It includes the first "
                             "reading of the program's symbols.",
                             measure_profile_cost);
const Benchmark kProfileServe(
    "profile-serve", "CPU and memory of serve, beside ten runtimes",
    "`serve` keeps a history of C++, Go, Rust, three Pythons, two JVMs and two Nodes, and is "
    "scraped every "
    "10 s. Of each, one copy computes flat out and another sleeps 150 times a second.",
    measure_profile_serve);

}  // namespace
}  // namespace systoll::bench
