#include <gtest/gtest.h>

#include "core/uses.h"
#include "samples.h"
#include "subjects/waits/chains.h"

namespace systoll {
namespace {

constexpr std::uint64_t kSecondNs = 1'000'000'000;

class Waits : public testing::Test {
protected:
    Waits() { sample_.of<WaitSample>().data.emplace(); }

    void wait(std::uint32_t pid, const std::string& comm, Rule rule, std::uint64_t ns,
              const Waker& waker) {
        add_wait(add_process(sample_, pid, comm, 1000), wait_key(rule, kRead),
                 make_object({.kind = "", .name = "", .side = "", .waker = waker}), 1, ns);
    }

    std::vector<std::string> chains() {
        const Interval interval = make_interval(sample_, {});
        std::vector<std::string> texts;
        for (const Chain& chain : chains_of(*interval.of<WaitReport>()))
            texts.push_back(chain.text());
        return texts;
    }

    Sample sample_;
};

TEST_F(Waits, AChainEndsAtWhoeverComputes) {
    wait(1, "api", RULE_REPLY, 2 * kSecondNs, {WAKER_PROCESS, 2, "proxy"});
    wait(2, "proxy", RULE_REPLY, kSecondNs, {WAKER_PROCESS, 3, "db"});
    add_process(sample_, 3, "db", kSecondNs);
    EXPECT_EQ(chains().at(0),
              "api waited 2.00s for proxy (read), which waited 1.00s for db (read), which was on a "
              "CPU for 1.00s");
}

TEST_F(Waits, AChainPassesOverSmallDelaysAndStopsAtACycle) {
    wait(1, "api", RULE_REPLY, 2 * kSecondNs, {WAKER_PROCESS, 2, "db"});
    wait(2, "db", RULE_IO, kSecondNs / 100, {WAKER_INTERRUPT, 0, ""});
    EXPECT_TRUE(chains().empty());
    wait(2, "db", RULE_SOCKET_FULL, kSecondNs, {WAKER_PROCESS, 1, "api"});
    EXPECT_EQ(chains().at(0), "api waited 2.00s for db (read), which waited 1.00s for api (read)");
}

TEST_F(Waits, ALaterReleasesRuleKeepsItsStateAndCause) {
    wait(1, "api", RULE_IO + 200, kSecondNs, {});
    const Interval interval = make_interval(sample_, {});
    const Rule rule = interval.of<WaitReport>()->rows.at(0).rule;
    EXPECT_TRUE(is_valid_rule(rule) && is_held_up(rule));
    EXPECT_EQ(cause_name(rule), "disk");
    EXPECT_EQ(rule_name(rule), "other");
    EXPECT_FALSE(is_valid_rule(0xffff));
}

}  // namespace
}  // namespace systoll
