// Running systoll, and the workload program for it to trace.
#pragma once

#include <cstdint>
#include <string>

#include "process.h"
#include "report.h"

namespace systoll::test {

// The variable's value, or "".
std::string environment(const char* name);
// Whether this is a guest of tools/guest/run.sh, and so emulated.
bool in_test_guest();
// $SYSTOLL, or else the binary of the same build.
std::string systoll_path();
std::string workload_path();
// A file of the project's own.
std::string source_path(const std::string& name);
Argv systoll(const Argv& arguments);

// A job of tests/live/workloads, which has set itself up and is asleep at its gate.
class Workload : public Child {
public:
    explicit Workload(const Argv& job);

    // Its pid as it sees it, which differs from pid() inside a PidNamespace.
    [[nodiscard]] std::uint64_t own_pid() const { return own_pid_; }
    [[nodiscard]] Argv as_target() const { return {"-p", std::to_string(own_pid_)}; }
    // Waits for the job to print the value of `key`.
    std::uint64_t count(const std::string& key);
    double time_ns(const std::string& key) { return static_cast<double>(count(key)); }
    // Opens the gate of a `rounds` job once, and waits until it is back there.
    void round();
    // Opens the gate for good. Throws unless the job then succeeds.
    void finish();
    void wait_until_asleep() const;

private:
    std::uint64_t own_pid_ = 0;
};

// `systoll stat`, whose probes are live. `launcher` is a command that execs the one that follows
// it.
class Stat : public Child {
public:
    explicit Stat(const Argv& options, const Argv& launcher = systoll({}));

    // Each returns what it printed, and throws unless it exits with 0.
    std::string output();
    std::string interrupt();
};

// Traces the workload by pid, from its gate to its end.
std::string trace_text(Workload& workload, const Argv& options = {},
                       const Argv& launcher = systoll({}));
Json trace(Workload& workload, const Argv& options = {}, const Argv& launcher = systoll({}));
Json trace(const Argv& job, const Argv& options = {});
// Traces a command from its start. Its output is thrown away.
Json trace_command(const Argv& command, const Argv& options = {});
// Runs systoll with `--json` added, and parses its standard output.
Json systoll_json(const Argv& arguments, const Argv& launcher = systoll({}));

}  // namespace systoll::test
