// Looks at the goroutines of Go processes that seem to be stuck, within a share of a CPU.
#pragma once

#include <map>
#include <span>

#include "subjects/profile/code_files.h"
#include "subjects/profile/report.h"
#include "trace/allowance.h"

namespace systoll {

class GoroutineReader {
public:
    GoroutineReader(const ProfileSkeleton& programs, CodeFiles& files, double share);

    // A sleeping thread's stack tells whether its process is Go's, and where its code is.
    void note(TaskId id, const stack_event& event);
    // They are in order. A look serves until the next one is due.
    GoroutinesByProcess read(std::span<const TaskId> suspects, bool is_last);

private:
    struct Process {
        std::uint64_t image = 0;
        stack_frame frame{};
        std::uint64_t read_ns = 0;
        std::vector<ParkedGoroutines> parked = {};
    };

    void read(TaskId id, Process& process);

    const ProfileSkeleton& programs_;
    CodeFiles& files_;
    Allowance allowance_;
    std::map<TaskId, Process> processes_;
};

}  // namespace systoll
