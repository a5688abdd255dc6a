// Private surroundings for a test: pids, mounts and privileges.
#pragma once

#include <optional>
#include <string>

#include "process.h"
#include "scratch.h"

namespace systoll::test {

// While it lives, children start in a new pid namespace, where "every process" means only them.
// They must be destroyed before it.
class PidNamespace {
public:
    PidNamespace();
    PidNamespace(const PidNamespace&) = delete;
    PidNamespace& operator=(const PidNamespace&) = delete;
    ~PidNamespace();

    // Launches systoll with the namespace's own /proc.
    static Argv launcher();

private:
    Fd original_;
    std::optional<Child> init_;
};

// Launches systoll with empty folders mounted over these, for it alone.
Argv launcher_hiding(const Argv& folders);
// Launches a copy of systoll as nobody, with capabilities such as "+bpf,+perfmon" or "-all".
Argv launcher_as_nobody(const Scratch& scratch, const std::string& capabilities);

}  // namespace systoll::test
