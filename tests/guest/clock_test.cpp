#include "../support/sandbox.h"
#include "../support/tracing.h"

namespace systoll::test {
namespace {

std::string clock_finding_under(const std::string& clocksource) {
    write_file("/sys/devices/system/clocksource/clocksource0/current_clocksource", clocksource);
    // Enough I/O that fio's start, which is slow under emulation, is a small part of its time.
    return finding(trace_command({"fio", "--name=job", "--filename=/dev/nullb0", "--size=256M",
                                  "--direct=1", "--clocksource=clock_gettime"}),
                   "clock-fallback");
}

TEST(ClockFallback, FioPaysForEachClockReadUnderHpet) {
    EXPECT_THAT(clock_finding_under("hpet"),
                testing::AllOf(HasSubstr("fio ("), HasSubstr("the clocksource is hpet")));
    EXPECT_EQ(clock_finding_under("tsc"), "");
}

}  // namespace
}  // namespace systoll::test
