#include "tracer.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"

namespace systoll::bench {
namespace {

SyscallRow parse_row(const nlohmann::json& row) {
    SyscallRow parsed{row.at("name"), row.at("calls")};
    // A call that was never timed, such as one still in flight, has null here.
    for (const char* part : {"crossing_ns", "kernel_ns", "wait_ns"})
        if (!row.at(part).is_null()) parsed.total_ns += row.at(part).get<double>();
    if (!row.at("added_pages").is_null()) parsed.added_pages = row.at("added_pages");
    return parsed;
}

std::filesystem::path beside_benchmarks(const char* name) {
    return std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
}

}  // namespace

std::string systoll_path() {
    if (const char* chosen = std::getenv("SYSTOLL")) return chosen;
    return beside_benchmarks("systoll");
}

bool is_this_builds_systoll() {
    std::error_code absent;
    return std::filesystem::equivalent(systoll_path(), beside_benchmarks("systoll"), absent);
}

std::string release_path(const std::string& commit) {
    return beside_benchmarks("releases") / commit / "build/systoll";
}

const SyscallRow& Report::checked_row(const std::vector<std::string_view>& names,
                                      std::uint64_t calls) const {
    const auto row = std::ranges::find_first_of(rows, names, {}, &SyscallRow::name);
    if (row == rows.end()) throw Error(fmt::format("systoll saw no {}", names.front()));
    if (row->calls != calls)
        throw Error(fmt::format("systoll saw {} of {} {} calls", row->calls, calls, row->name));
    return *row;
}

Trace::Trace(pid_t target, const test::Argv& options, const std::string& binary)
    : child_(test::operator+({binary, "stat", "-p", std::to_string(target), "--json"}, options)) {
    child_.wait_for(test::Stream::kErr, "systoll: tracing");
}

nlohmann::json Trace::finish_as_json() {
    child_.signal(SIGINT);
    const test::Outcome outcome = child_.wait();
    if (outcome.status != 0)
        throw Error(fmt::format("systoll ended with status {}: {}", outcome.status, outcome.err));
    return nlohmann::json::parse(outcome.out);
}

Report Trace::finish() {
    const nlohmann::json document = finish_as_json();
    Report report;
    for (const auto& row : document.at("syscalls")) report.rows.push_back(parse_row(row));
    return report;
}

// The mount is private, so the host's mounts stay as they are.
test::Argv with_tracefs(test::Argv command) {
    constexpr const char* kScript =
        "[ -e /sys/kernel/tracing/events ] || mount -t tracefs tracefs /sys/kernel/tracing && "
        "PATH=$PATH:/usr/sbin exec \"$@\"";
    command.insert(command.begin(), {"unshare", "--mount", "sh", "-c", kScript, "sh"});
    return command;
}

test::Argv bpftrace_histogram(const std::string& pid) {
    const std::string histogram = fmt::format(
        R"(tracepoint:raw_syscalls:sys_enter /pid == {0}/ {{ @start[tid] = nsecs }}
           tracepoint:raw_syscalls:sys_exit /pid == {0} && @start[tid]/ {{
               @ns[args->id] = hist(nsecs - @start[tid]); @calls = count(); delete(@start[tid]) }}
           interval:ms:100 {{ printf("attached\n") }})",
        pid);
    return {"bpftrace", "-B", "line", "-e", histogram};
}

Job::Job(const test::Argv& job)
    : Child(test::operator+({beside_benchmarks("tests/workload")}, job)) {
    result("pid");
}

double Job::result(const std::string& key) {
    wait_for(test::Stream::kOut, key + ' ');
    return std::stod(read_line());
}

nlohmann::json syscall_of(const nlohmann::json& scope, const std::string& name) {
    for (const auto& row : scope.at("syscalls")) {
        if (row.at("name") == name) return row;
    }
    throw Error("systoll saw no " + name);
}

double resident_mib(pid_t pid) {
    const auto kib = field_of(read_file(fmt::format("/proc/{}/status", pid)).value_or(""), "VmRSS");
    if (!kib) throw Error("/proc gives no resident size for systoll");
    return std::stod(*kib) / 1024;
}

double cpu_ns_of(pid_t pid) {
    clockid_t clock = 0;
    if (clock_getcpuclockid(pid, &clock) != 0) throw Error("systoll has ended early");
    return static_cast<double>(now_ns(clock));
}

double calibrated_crossing_ns() {
    const test::Outcome outcome = test::run_checked({systoll_path(), "calibrate", "--json"});
    return nlohmann::json::parse(outcome.out).at("calibration").at("crossing_ns");
}

}  // namespace systoll::bench
