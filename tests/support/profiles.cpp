#include "profiles.h"

#include <fmt/core.h>

#include <regex>

#include "scratch.h"

namespace systoll::test {
namespace {

// It has pids of its own, and its code on an overlay.
Argv in_container(const std::string& home, const Scratch& empty) {
    return {
        "unshare",      "--mount",
        "--pid",        "--fork",
        "--mount-proc", "sh",
        "-ec",          R"(mount -t overlay -o "lowerdir=$0:$1" overlay "$0"; shift; exec "$@")",
        home,           empty.path()};
}

double time_in_function(const Json& report, const std::string& function, const Argv& states) {
    const std::regex pattern(fmt::format(R"(^(\w+\.|split::)?{}\b)", function));
    double ns = 0;
    for (const Json& row : report.at("profile")) {
        const auto is_it = [&](const Json& frame) {
            return std::regex_search(frame.get<std::string>(), pattern);
        };
        const Json& frames = row.at("frames");
        if (std::ranges::count(states, row.at("state").get<std::string>()) > 0 &&
            std::any_of(frames.begin(), frames.end(), is_it))
            ns += row.at("time_ns").get<double>();
    }
    return ns;
}

}  // namespace

double time_under(const Json& report, const std::string& frame, const Argv& states) {
    double ns = 0;
    for (const Json& row : report.at("profile")) {
        if ((states.empty() ||
             std::ranges::count(states, row.at("state").get<std::string>()) > 0) &&
            row.at("frames").dump().find(frame) != std::string::npos)
            ns += row.at("time_ns").get<double>();
    }
    return ns;
}

void expect_splits(const TestRuntime& runtime, const SplitTrace& how) {
    const Scratch empty;
    const Argv command =
        (how.is_in_container ? in_container(runtime.home, empty) : Argv()) + runtime.split;
    Child computing(command + Argv{"compute", "600"});
    Child sleeping(command + Argv{"sleep", "600"});
    computing.read_line();
    sleeping.read_line();
    const Json report =
        systoll_json(Argv{"stat", "-p", fmt::format("{},{}", computing.pid(), sleeping.pid()), "-d",
                          std::to_string(how.seconds)} +
                         how.options,
                     how.launcher);
    for (const Argv& states : {Argv{"user"}, Argv{"idle", "unknown", "held"}}) {
        // A sleeper's whole time is the trace's. A thread that computes has what it was given.
        const double whole_ns = states.size() == 1 ? time_under(report, "", states)
                                                   : report.at("duration_ns").get<double>();
        for (const auto& [function, share] : {std::pair("sixty", 60), {"thirty", 30}, {"ten", 10}})
            EXPECT_NEAR(100 * time_in_function(report, function, states) / whole_ns, share,
                        how.points)
                << states[0] << ' ' << function;
    }
}

void expect_no_wrong_names(const TestRuntime& runtime, double seconds) {
    Child program(runtime.churn + Argv{"600"});
    program.read_line();
    const Json report = systoll_json(
        {"stat", "--stacks", "-p", std::to_string(program.pid()), "-d", std::to_string(seconds)});
    std::map<bool, std::uint64_t> named;
    double collecting_ns = 0;
    for (const Json& row : report.at("profile")) {
        const std::string frames = row.at("frames").dump();
        const std::string call = row.at("syscall").is_null() ? "" : row.at("syscall");
        if (row.at("runtime") == "gc" && row.at("state") == "user")
            collecting_ns += row.at("time_ns").get<double>();
        const bool is_odd = call == "sched_yield" || call == "getuid";
        if (!is_odd && call.find("stat") == std::string::npos) continue;
        EXPECT_THAT(frames, Not(HasSubstr(is_odd ? "even_" : "odd__"))) << call;
        named[is_odd] += frames.find(is_odd ? "odd__" : "even_") != std::string::npos ? 1 : 0;
    }
    EXPECT_GT(named[false], 0);
    EXPECT_GT(named[true], 0);
    EXPECT_GT(collecting_ns, 0);
}

}  // namespace systoll::test
