#include "gen/workload.h"

namespace systoll {
namespace {

class NullWorkload final : public Workload {
public:
    [[nodiscard]] Plan plan() const override { return {"null", "getppid in a loop", {"getppid"}}; }

    void run(Job& job) override {
        for (; job.wants_more(); job.count_op()) job.timed(0, [&] { job.call(SYS_getppid); });
    }
};

}  // namespace

std::unique_ptr<Workload> make_null_workload() {
    return std::make_unique<NullWorkload>();
}

}  // namespace systoll
