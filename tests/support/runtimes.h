// The programs of tests/live/runtimes, in each language and version.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "process.h"

namespace systoll::test {

struct TestRuntime {
    std::string name;
    std::string home;  // the folder that has its code
    Argv split;
    Argv churn = {};    // empty if it makes no code as it runs
    Argv service = {};  // it takes a port

    friend void PrintTo(const TestRuntime& runtime, std::ostream* out) { *out << runtime.name; }
};

// One for each language but Rust, from Debian.
std::vector<TestRuntime> usual_runtimes();
// Those, Rust, and what tools/fetch-runtimes.sh installs.
std::vector<TestRuntime> all_runtimes();
std::string fetched_path(const std::string& name);
// Of a program that the tests build.
std::string built_path(const std::string& name);

}  // namespace systoll::test
