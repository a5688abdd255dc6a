#include "../support/tracing.h"

namespace systoll::test {
namespace {

// It has a copy of the registers of the ioctl that made it.
TEST(Vhost, AWorkerIsNotACallInFlight) {
    const Workload workload({"vhost"});
    const Json report = systoll_json(Argv{"stat", "-d", "200ms"} + workload.as_target());
    EXPECT_THAT(syscall_names(report), testing::ElementsAre("readv"));
}

}  // namespace
}  // namespace systoll::test
