// Runs the benchmarks. Exit status: 0 if every target was met, 1 if not, 2 for bad usage.
#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <exception>

#include "base/calendar.h"
#include "base/error.h"
#include "bench.h"
#include "host/facts.h"
#include "loop.h"
#include "page.h"
#include "tracer.h"

namespace systoll::bench {
namespace {

void print_usage(std::FILE* out) {
    fmt::print(out,
               "usage: [SYSTOLL=PATH] systoll-bench [--quick] [--page=FILE] [NAME]...\n"
               "Needs root. --quick runs one round of each, only to check that it works.\n"
               "--page updates FILE after each benchmark, unless the run is quick or SYSTOLL is\n"
               "another binary than this build's.\n"
               "The part of a name before a dash stands for all that share it.\n\n");
    for (const Benchmark* each : benchmarks())
        fmt::print(out, "  {:<17}{}\n", each->name, each->summary);
}

std::string describe_setting() {
    Loop loop;
    Series null_ns(50);
    for (double& ns : null_ns) ns = loop.run(Call::kGetppid).typical_ns;
    return fmt::format("{}, {}.", hardware_text(describe_host(), median(null_ns)),
                       clock_text(now_ns(CLOCK_REALTIME), "%F"));
}

int run_chosen(const Benchmarks& chosen, bool quick, const std::string& page_path) {
    const std::string setting = describe_setting();
    fmt::print("{}\n", setting);
    std::optional<Page> page;
    if (!page_path.empty() && !quick && is_this_builds_systoll())
        page.emplace(page_path, benchmarks(), setting);
    const bool all_met =
        run_all(chosen, quick, [&](const Benchmark& each, const std::vector<Result>& results) {
            if (page) page->update(each, results);
        });
    if (page) {
        fmt::print("{} has the figures of those that did not fail\n", page_path);
    } else if (!page_path.empty()) {
        fmt::print("{} is unchanged, since {}\n", page_path,
                   quick ? "the run was quick" : "SYSTOLL is not this build's binary");
    }
    return all_met ? kExitSuccess : kExitFailure;
}

int run_command(const std::vector<std::string_view>& arguments) {
    constexpr std::string_view kPageFlag = "--page=";
    bool quick = false;
    std::string page_path;
    Benchmarks chosen;
    for (const std::string_view argument : arguments) {
        const auto is_named = [&](const Benchmark* each) {
            return each->name == argument || each->name.starts_with(std::string(argument) + '-');
        };
        if (std::ranges::any_of(benchmarks(), is_named)) {
            std::ranges::copy_if(benchmarks(), std::back_inserter(chosen), is_named);
        } else if (argument == "--quick") {
            quick = true;
        } else if (argument.starts_with(kPageFlag)) {
            page_path = argument.substr(kPageFlag.size());
        } else if (argument == "--help") {
            print_usage(stdout);
            return kExitSuccess;
        } else {
            fmt::print(stderr, "no benchmark '{}'\n", argument);
            print_usage(stderr);
            return kExitUsage;
        }
    }
    return run_chosen(chosen.empty() ? benchmarks() : chosen, quick, page_path);
}

}  // namespace
}  // namespace systoll::bench

// NOLINTNEXTLINE(bugprone-exception-escape): only printing can throw here
int main(int argc, char** argv) {
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    std::signal(SIGPIPE, SIG_IGN);
    try {
        return systoll::bench::run_command({argv + 1, argv + argc});
    } catch (const systoll::Error& error) {
        systoll::notify(error.with_remedy());
    } catch (const std::exception& error) {
        systoll::notify(error.what());
    }
    return systoll::kExitFailure;
}
