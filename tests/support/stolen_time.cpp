// Marks a failed test during which the hypervisor stopped a CPU. Its timings were void, so
// tests/run.sh repeats it.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "host/facts.h"

namespace systoll::test {
namespace {

// The kernel rounds to 10 ms, so less may be next to nothing.
constexpr std::uint64_t kLeastPauseNs = 20'000'000;

class StolenTime : public testing::EmptyTestEventListener {
    void OnTestStart(const testing::TestInfo& /*test*/) override {
        before_ns_ = read_steal_ns().value_or(0);
    }

    void OnTestEnd(const testing::TestInfo& test) override {
        const std::uint64_t ns = read_steal_ns().value_or(0) - before_ns_;
        if (test.result()->Failed() && ns >= kLeastPauseNs)
            fmt::print("[  STOLEN  ] {}.{} lost {} ms to the hypervisor\n", test.test_suite_name(),
                       test.name(), ns / 1'000'000);
    }

    std::uint64_t before_ns_ = 0;
};

const bool kIsListening = [] {
    testing::UnitTest::GetInstance()->listeners().Append(new StolenTime);
    return true;
}();

}  // namespace
}  // namespace systoll::test
