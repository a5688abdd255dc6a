#include <sys/syscall.h>
#include <unistd.h>

#include "gen/workload.h"

namespace systoll {
namespace {

class NullWorkload final : public Workload {
public:
    [[nodiscard]] std::string name() const override { return "null"; }
    [[nodiscard]] std::string description() const override { return "getppid in a loop"; }
    [[nodiscard]] std::string syscall_name() const override { return "getppid"; }

    void run(Job& job) override {
        for (; job.wants_more(); job.count_op()) syscall(SYS_getppid);
    }
};

}  // namespace

std::unique_ptr<Workload> make_null_workload() {
    return std::make_unique<NullWorkload>();
}

}  // namespace systoll
