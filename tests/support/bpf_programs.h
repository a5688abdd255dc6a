// Which of the build's BPF programs are in the kernel, and which have run.
#pragma once

#include <string>
#include <vector>

#include "base/fd.h"

namespace systoll::test {

// While it lives, the kernel counts the runs of every BPF program. That is a setting of the whole
// kernel, and every program there is taken to be systoll's, so it is only for guests.
class BpfPrograms {
public:
    using Names = std::vector<std::string>;

    // The names of the build's objects, such as "tasks" and "cache".
    static Names objects();

    // Those of the given objects.
    explicit BpfPrograms(const Names& objects);

    [[nodiscard]] Names not_loaded() const { return missing(0); }
    [[nodiscard]] Names not_run() const { return missing(1); }

private:
    [[nodiscard]] Names missing(unsigned least_runs) const;

    Fd counting_;
    Names names_;
};

}  // namespace systoll::test
