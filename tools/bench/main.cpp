// Runs the benchmarks. Exit status: 0 if every target was met, 1 if not, 2 for bad usage.
#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <exception>

#include "base/error.h"
#include "bench.h"

namespace systoll::bench {
namespace {

void print_usage(std::FILE* out) {
    fmt::print(out,
               "usage: [SYSTOLL=PATH] systoll-bench [--quick] [NAME]...\n"
               "Needs root. --quick runs one round of each, only to check that it works.\n"
               "The part of a name before a dash stands for all that share it.\n\n");
    for (const Benchmark* each : benchmarks())
        fmt::print(out, "  {:<17}{}\n", each->name, each->summary);
}

// One benchmark's failure does not stop the others.
int run_all(const std::vector<const Benchmark*>& chosen, bool quick) {
    Session session(quick);
    int failures = 0;
    fmt::print("Columns: median, p10..p90 of the rounds, number of rounds, target.\n");
    for (const Benchmark* each : chosen) {
        fmt::print("\n{}: {}\n", each->name, each->summary);
        try {
            each->run(session);
        } catch (const std::exception& error) {
            fmt::print("  FAILED: {}\n", error.what());
            ++failures;
        }
    }
    fmt::print("\n{} missed, {} failed to run\n", session.misses(), failures);
    return session.misses() + failures == 0 ? kExitSuccess : kExitFailure;
}

int run_command(const std::vector<std::string_view>& arguments) {
    bool quick = false;
    std::vector<const Benchmark*> chosen;
    for (const std::string_view argument : arguments) {
        const auto is_named = [&](const Benchmark* each) {
            return each->name == argument || each->name.starts_with(std::string(argument) + '-');
        };
        if (std::ranges::any_of(benchmarks(), is_named)) {
            std::ranges::copy_if(benchmarks(), std::back_inserter(chosen), is_named);
        } else if (argument == "--quick") {
            quick = true;
        } else if (argument == "--help") {
            print_usage(stdout);
            return kExitSuccess;
        } else {
            fmt::print(stderr, "no benchmark '{}'\n", argument);
            print_usage(stderr);
            return kExitUsage;
        }
    }
    return run_all(chosen.empty() ? benchmarks() : chosen, quick);
}

}  // namespace
}  // namespace systoll::bench

// NOLINTNEXTLINE(bugprone-exception-escape): only printing can throw here
int main(int argc, char** argv) {
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    std::signal(SIGPIPE, SIG_IGN);
    return systoll::bench::run_command({argv + 1, argv + argc});
}
