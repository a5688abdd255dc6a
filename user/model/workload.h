// What a built-in workload measured for itself.
#pragma once

#include <cstdint>
#include <string>

namespace systoll {

struct WorkloadResult {
    std::string name;
    std::string description;
    std::string syscall;  // made once for each operation
    std::uint32_t jobs = 0;
    std::uint64_t ops = 0;
    double ops_per_second = 0;
    double ns_per_op = 0;
};

}  // namespace systoll
