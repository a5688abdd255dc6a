#include "tracer.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/error.h"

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

}  // namespace

std::string systoll_path() {
    if (const char* chosen = std::getenv("SYSTOLL")) return chosen;
    return std::filesystem::read_symlink("/proc/self/exe").replace_filename("systoll");
}

const SyscallRow& Report::checked_row(const std::vector<std::string_view>& names,
                                      std::uint64_t calls) const {
    const auto row = std::ranges::find_first_of(rows, names, {}, &SyscallRow::name);
    if (row == rows.end()) throw Error(fmt::format("systoll saw no {}", names.front()));
    if (row->calls != calls)
        throw Error(fmt::format("systoll saw {} of {} {} calls", row->calls, calls, row->name));
    return *row;
}

Trace::Trace(pid_t target)
    : child_({systoll_path(), "stat", "-p", std::to_string(target), "--json"}) {
    child_.wait_for(test::Stream::kErr, "systoll: tracing");
}

Report Trace::finish() {
    child_.signal(SIGINT);
    const test::Outcome outcome = child_.wait();
    if (outcome.status != 0)
        throw Error(fmt::format("systoll ended with status {}: {}", outcome.status, outcome.err));
    const auto document = nlohmann::json::parse(outcome.out);
    Report report;
    for (const auto& row : document.at("syscalls")) report.rows.push_back(parse_row(row));
    return report;
}

double calibrated_crossing_ns() {
    const test::Outcome outcome = test::run_checked({systoll_path(), "calibrate", "--json"});
    return nlohmann::json::parse(outcome.out).at("calibration").at("crossing_ns");
}

}  // namespace systoll::bench
