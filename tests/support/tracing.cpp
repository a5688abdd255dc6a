#include "tracing.h"

#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "base/error.h"

namespace systoll::test {
namespace {

std::filesystem::path tests_folder() {
    return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

std::string output_of(const Outcome& outcome, const std::string& name) {
    if (outcome.status == 0) return outcome.out;
    throw Error(name + " exited with " + std::to_string(outcome.status) + ": " + outcome.err);
}

}  // namespace

std::string environment(const char* name) {
    const char* value = secure_getenv(name);
    return value != nullptr ? value : "";
}

bool in_test_guest() {
    return environment("SYSTOLL_GUEST") == "1";
}

std::string systoll_path() {
    const std::string chosen = environment("SYSTOLL");
    return chosen.empty() ? (tests_folder().parent_path() / "systoll").string() : chosen;
}

std::string workload_path() {
    return tests_folder() / "workload";
}

std::string source_path(const std::string& name) {
    return SYSTOLL_SOURCE "/" + name;
}

Argv systoll(const Argv& arguments) {
    return Argv{systoll_path()} + arguments;
}

Workload::Workload(const Argv& job) : Child(Argv{workload_path()} + job), own_pid_(count("pid")) {
    wait_until_asleep();
}

std::uint64_t Workload::count(const std::string& key) {
    // Values may be asked for in any order, so look among those already printed first.
    const std::string label = key + " ";
    while (text(Stream::kOut).find(label) == std::string::npos) read_line();
    const std::string& printed = text(Stream::kOut);
    return std::stoull(printed.substr(printed.rfind(label) + label.size()));
}

void Workload::round() {
    write("x");
    wait_for(Stream::kOut, "round ");
    wait_until_asleep();
}

void Workload::finish() {
    close_input();
    output_of(wait(), "the workload");
}

void Workload::wait_until_asleep() const {
    const std::string stat = "/proc/" + std::to_string(pid()) + "/stat";
    const std::uint64_t deadline_ns = now_ns() + kPatience;
    while (read_file(stat).value_or("").find(") S ") == std::string::npos) {
        if (now_ns() > deadline_ns) throw Error("the workload did not reach its gate");
        sleep_for(kMillisecond);
    }
}

Stat::Stat(const Argv& options, const Argv& launcher) : Child(launcher + Argv{"stat"} + options) {
    wait_for(Stream::kErr, "systoll: tracing");
}

std::string Stat::output() {
    return output_of(wait(), "systoll");
}

std::string Stat::interrupt() {
    signal(SIGINT);
    return output();
}

std::string trace_text(Workload& workload, const Argv& options, const Argv& launcher) {
    Stat stat(workload.as_target() + options, launcher);
    workload.finish();
    return stat.output();
}

Json trace(Workload& workload, const Argv& options, const Argv& launcher) {
    return Json::parse(trace_text(workload, options + Argv{"--json"}, launcher));
}

Json trace(const Argv& job, const Argv& options) {
    Workload workload(job);
    return trace(workload, options);
}

Json trace_command(const Argv& command, const Argv& options) {
    const Argv quietly{"sh", "-c", R"(exec "$@" 3>&1 >/dev/null)", "sh"};
    return Json::parse(run_checked(quietly + systoll({"stat", "--json", "-o", "/dev/fd/3"}) +
                                   options + Argv{"--"} + command)
                           .out);
}

Json systoll_json(const Argv& arguments, const Argv& launcher) {
    return Json::parse(run_checked(launcher + arguments + Argv{"--json"}).out);
}

}  // namespace systoll::test
