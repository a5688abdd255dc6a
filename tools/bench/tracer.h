// Driving systoll from outside, as a user does.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "support/process.h"

namespace systoll::bench {

// $SYSTOLL, or else the binary of the same build.
std::string systoll_path();
bool is_this_builds_systoll();
// The binary of an earlier release, which `make bench` builds.
std::string release_path(const std::string& commit);

struct SyscallRow {
    std::string name;
    std::uint64_t calls = 0;
    double total_ns = 0;  // crossing + kernel + wait
    std::uint64_t added_pages = 0;
};

struct Report {
    // The row with one of these names. Throws unless it has exactly the calls that were made.
    [[nodiscard]] const SyscallRow& checked_row(const std::vector<std::string_view>& names,
                                                std::uint64_t calls) const;
    void check_getppid(std::uint64_t calls) const { (void)checked_row({"getppid"}, calls); }

    std::vector<SyscallRow> rows;
};

inline const test::Argv kBudget{"--budget", "1%"};

// `systoll stat -p TARGET`. Its probes are live when the constructor returns.
class Trace {
public:
    explicit Trace(pid_t target, const test::Argv& options = {},
                   const std::string& binary = systoll_path());

    [[nodiscard]] pid_t pid() const { return child_.pid(); }
    Report finish();
    nlohmann::json finish_as_json();

private:
    test::Child child_;
};

// A job of tests/live/workloads, waiting at its gate.
class Job : public test::Child {
public:
    explicit Job(const test::Argv& job);

    void start() { close_input(); }
    // Waits for the job to print that value.
    double result(const std::string& key);
};

// For other tracers, which need it mounted.
test::Argv with_tracefs(test::Argv command);
// Of each syscall's latency. It prints "attached", and at the end "@calls: COUNT".
test::Argv bpftrace_histogram(const std::string& pid);
nlohmann::json syscall_of(const nlohmann::json& scope, const std::string& name);
double resident_mib(pid_t pid);
// Of all its threads.
double cpu_ns_of(pid_t pid);

// What `systoll calibrate` says that one crossing costs.
double calibrated_crossing_ns();

}  // namespace systoll::bench
