// The account of simulated threads, against the lives that they were given.
#include "account/account.h"

#include <gtest/gtest.h>

#include <random>

#include "core/uses.h"
#include "samples.h"
#include "subjects/faults/report.h"
#include "subjects/waits/report.h"

namespace systoll {
namespace {

class Lives {
public:
    explicit Lives(unsigned seed) : random_(seed) {}

    // Some processes of two programs. Their calls' costs may be overestimated, and a little of
    // their waiting may have no use.
    Sample next() {
        Sample sample;
        sample.of<WaitSample>().data.emplace();
        sample.of<FaultSample>().data.emplace();
        sample.coverage.groups[GROUP_SYSCALLS].detached_ns = pick(2);
        for (std::uint32_t pid = 1, count = 1 + pick(5); pid <= count; pid++) {
            const std::string comm = pick(2) == 0 ? "left" : "right";
            ProcessSample& process = add_process(sample, pid, comm, pick(kLongestNs));
            lived_ns[comm] += real(process.usage[USAGE_CPU_NS]);
            run(process);
            lived_ns[comm] += real(sleep(process));
        }
        if (sample.coverage.is_estimated()) fit_calls(sample);
        if (pick(2) == 0) bound_uses(sample, 0);
        return sample;
    }

    std::map<std::string, double> lived_ns;

private:
    static constexpr std::uint64_t kLongestNs = 1'000'000'000;

    std::uint64_t pick(std::uint64_t limit) { return random_() % limit; }
    ObjectRef any_file() { return make_object("file", "/" + std::to_string(pick(3))); }

    void run(ProcessSample& process) {
        process.usage[USAGE_SAMPLES] = 100;
        process.usage[USAGE_FAULT_SAMPLES] = pick(50);
        for (const Call call : {kRead, kOpenat}) {
            process.rows[call] = timed_calls(pick(500'000), kCrossingNs + pick(1000));
            add_use(process, make_row_key(ROW_OBJECT, END_FIRST, call), any_file(),
                    {1, 0, 0, pick(kLongestNs / 2)});
        }
    }

    std::uint64_t sleep(ProcessSample& process) {
        std::uint64_t all_ns = process.usage[USAGE_RUNNABLE_NS] = pick(kLongestNs);
        for (const Rule rule : {RULE_IO, RULE_MUTEX, RULE_TIMER, RULE_POLL}) {
            const std::uint64_t ns = pick(kLongestNs);
            all_ns += ns;
            process.usage[usage_of_rule(rule)] += ns;
            add_wait(process, wait_key(rule, kRead), any_file(), 1, ns / 100 * (96 + pick(5)));
        }
        const std::uint64_t ns = pick(kLongestNs);
        process.in_flight = {{kEpollWait, ns, ns, ns, 0, RULE_EVENTS}};
        return all_ns + ns;
    }

    std::mt19937_64 random_;
};

TEST(Account, TheLeavesAddUpToTheThreadsLifetimesAndGiveTheColumns) {
    for (unsigned seed = 0; seed < 300; seed++) {
        SCOPED_TRACE(seed);
        Lives lives(seed);
        const Interval interval = make_interval(lives.next(), {});
        for (const ProgramRow& program : interval.programs) {
            double all_ns = 0;
            for (const Leaf& leaf : program.account->merged()) {
                ASSERT_GT(leaf.ns, 0);
                all_ns += leaf.ns;
            }
            ASSERT_NEAR(all_ns, lives.lived_ns.at(program.sum->comm), 1);
            const Costs& costs = program.costs();
            ASSERT_NEAR(program.account->ns_in(Branch::kHeldUp), costs.account->held_up_ns, 1);
            ASSERT_NEAR(program.account->ns_in(Branch::kOwnCode), *costs.own_code_ns, 5);
            if (interval.coverage.is_estimated()) ASSERT_LE(costs.cpu_cost_ns(), *costs.cpu_ns);
        }
    }
}

}  // namespace
}  // namespace systoll
