// Finds the names of containers and pods in the files that their runtimes keep. No daemon is asked,
// and nothing but names is taken from a file.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

#include "core/containers.h"

namespace systoll {

// `root` goes before every path. What cannot be read is passed over.
RuntimeNames read_runtime_names(const std::string& cgroup, const std::string& root = "");

// The same, remembered. Names that are missing are looked for again, ever more seldom.
class RuntimeNameCache {
public:
    const RuntimeNames& of(const std::string& cgroup);

private:
    struct Known {
        RuntimeNames names;
        std::uint64_t first_ns = 0;
        std::uint64_t due_ns = 0;
    };

    // What is not asked for again is forgotten when the newer one has filled up twice.
    std::unordered_map<std::string, Known> newer_;
    std::unordered_map<std::string, Known> older_;
};

}  // namespace systoll
