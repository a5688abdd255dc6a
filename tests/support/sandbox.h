// Private surroundings for a test: files, pids, mounts and privileges.
#pragma once

#include <optional>
#include <string>

#include "process.h"

namespace systoll::test {

// A temporary folder that anyone may read.
class Scratch {
public:
    Scratch();
    explicit Scratch(const std::string& parent);
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch();

    [[nodiscard]] const std::string& path() const { return path_; }
    [[nodiscard]] std::string path(const std::string& name) const { return path_ + "/" + name; }
    [[nodiscard]] std::string read(const std::string& name) const;

private:
    std::string path_;
};

void write_file(const std::string& path, const std::string& content);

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
