// Reads what a deploy can change about a process: its binary, and its cgroup's limits.
#pragma once

#include <map>
#include <string>

#include "core/sample.h"

namespace systoll {

class SetupReader {
public:
    // One process stands for its program, and is read again each minute and after a restart.
    void add_to(Sample& sample);

private:
    struct Known {
        std::uint64_t read_ns = 0;
        Setup setup;
    };

    std::map<TaskId, Known> by_program_;
    std::uint64_t due_ns_ = 0;
};

}  // namespace systoll
