#include "cli/shared_options.h"

#include <fmt/core.h>

#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "core/columns.h"
#include "store/saved_crossing.h"
#include "trace/room.h"

namespace systoll {
namespace {

Option max_threads_option(std::optional<std::uint32_t>& target) {
    return {"--max-threads", "N", "Size the tables for this many threads at once",
            [&target](const std::string& text) {
                const std::uint64_t count = parse_count(text);
                if (count < 16 || count > kMostThreads)
                    throw Error::usage(fmt::format("'{}' is out of range", text),
                                       fmt::format("give 16 to {}", kMostThreads));
                target = count;
            }};
}

WhatIf parse_what_if(std::string_view text) {
    const bool keyed = text.starts_with("crossing=");
    if (keyed) text.remove_prefix(text.find('=') + 1);
    const bool is_change = text.starts_with('+') || text.starts_with('-');
    if (!is_change && std::filesystem::exists(text)) return {saved_crossing_ns(std::string(text))};
    const std::string_view time = text.substr(is_change ? 1 : 0);
    // A bare number would be seconds.
    if (time.find_first_of("0123456789.") != 0 || !time.ends_with('s'))
        throw Error::usage("'" + std::string(text) + "' is neither a time nor a file",
                           "write crossing=+200ns, crossing=800ns, or name a saved calibration");
    return {real(parse_time_ns(time)) * (text.starts_with('-') ? -1 : 1), is_change};
}

}  // namespace

Option budget_option(double& budget_pct) {
    return {
        "--budget", "PERCENT|off",
        fmt::format("Most of any CPU that tracing may take ({}); past it, figures are estimates",
                    budget_pct > 0 ? fmt::format("{:g}%", budget_pct) : "off"),
        [&budget_pct](const std::string& text) {
            const bool off = lowercase(trim(text)) == "off";
            budget_pct = off ? 0 : parse_percent(text);
            if (off || (budget_pct >= 0.05 && budget_pct <= 100)) return;
            throw Error::usage(fmt::format("'{}' is out of range", text),
                               "give 0.05% to 100%, or off");
        }};
}

Options options_of(CgroupChoice& choice, const std::string& verb) {
    return {list_option("--container", "NAME", verb + " this container; an id will do",
                        choice.containers),
            list_option("--pod", "[NAMESPACE/]NAME", verb + " this pod", choice.pods),
            list_option("--unit", "NAME", verb + " this systemd unit", choice.units)};
}

Options options_of(HistoryOptions& history) {
    return {text_option("--history", "FOLDER", "Keep a rolling history there, under a 1% budget",
                        history.folder),
            {"--keep", "SIZE|TIME", "How much of it, as 500M or 7d (1G)",
             [&history](const std::string& text) { history.keep.take(text); }}};
}

Options options_of(TimeRange& range) {
    const auto point = [](std::optional<TimePoint>& target) {
        return [&target](const std::string& text) { target = TimePoint::parse(text); };
    };
    return {{"--from", "WHEN", "Start at 03:00, '2026-12-24 03:00', '1h ago', or 5s into it",
             point(range.from)},
            {"--to", "WHEN", "Stop then", point(range.to)},
            {"--last", "TIME", "Only this much, up to its end or to --to",
             [&range](const std::string& text) {
                 time_option("--last", "", range.last_ns.emplace(), kMillisecond).take(text);
             }}};
}

Option as_root_option(bool& as_root) {
    return flag("--as-root", "Under sudo, run the command as root, not as the caller", as_root);
}

Options target_options_of(SessionOptions& session) {
    return Options{
               ids_option("-p,--pid", "PID[,PID]", "Trace these processes and their descendants",
                          session.targets.pids),
               ids_option("-t,--tid", "TID[,TID]", "Trace these threads", session.targets.tids),
               list_option("--comm", "NAME", "Trace processes of this name", session.targets.comms),
               list_option("--cgroup", "PATH", "Trace this cgroup and those below it",
                           session.targets.cgroups)} +
           options_of(session.targets.named, "Trace") +
           Options{flag("--no-children", "Leave out descendants", session.targets.children, false)};
}

Options options_of(SessionOptions& session) {
    return target_options_of(session) +
           Options{
               flag("-a,--all", "Trace every process (the default)", session.targets.everything),
               flag("--no-cache", "Leave out the page cache and reclaim",
                    session.targets.page_cache, false),
               flag("--no-traps", "Leave out interrupts and hypervisors", session.targets.traps,
                    false),
               flag("--no-objects", "Leave out files, sockets and paths", session.targets.objects,
                    false),
               flag("--no-waits", "Leave out why threads waited", session.targets.waits, false),
               flag("--no-io", "Leave out io_uring, AIO, block devices and faults",
                    session.targets.io, false),
               flag("--no-profile", "Leave out the code", session.targets.profile, false),
               flag("--no-requests", "Leave out requests and their latency",
                    session.targets.requests, false),
               time_option("-d,--duration", "Stop after this long", session.duration_ns,
                           kMillisecond),
               time_option("-i,--interval", "Report this often", session.interval_ns, kMillisecond),
               max_threads_option(session.targets.max_threads),
               budget_option(session.targets.budget_pct),
               as_root_option(session.as_root),
           };
}

Options options_of(stack_weight& stacks) {
    const auto weigh = [&stacks](const std::string& text) {
        const std::string weight = lowercase(trim(text));
        if (weight != "cost" && weight != "held")
            throw Error::usage(fmt::format("'{}' is no weight for stacks", text),
                               "give cost or held");
        stacks = weight == "held" ? STACKS_BY_HELD : STACKS_BY_COST;
    };
    return {{"--stacks", "", "List the callers of the syscalls, by cost",
             [&stacks](const std::string& text) {
                 stacks = parse_switch(text) ? std::max(stacks, STACKS_BY_COST) : NO_STACKS;
             }},
            {"--stacks-by", "cost|held", "The same, by CPU cost or by time held up", weigh}};
}

Options inspection_options_of(SessionOptions& session) {
    return options_of(session.targets.stacks) +
           Options{time_option("--slow", "List single calls that take this long",
                               session.targets.slow_ns, kMicrosecond)};
}

Options options_of(OutputOptions& output) {
    return {flag("--json", "Print JSON", output.json),
            text_option("-o,--output", "FILE", "Write the report to a file", output.path)};
}

Options options_of(RecordOptions& record, const char* names) {
    return {text_option(names, "FILE", "Save a recording, for report and compare", record.path),
            flag("-f,--force", "Let it replace a file", record.force)};
}

Options profile_options_of(ReportOptions& report) {
    return {text_option("--folded", "FILE", "Write the stacks for flame-graph tools",
                        report.folded_path),
            text_option("--pprof", "FILE", "Write the profile for pprof", report.pprof_path)};
}

Option full_option(bool& full) {
    return flag("--full", "Print every table and column, not the short report", full);
}

Options options_of(ReportOptions& report) {
    const auto pick = [&report](const std::string& list) {
        for (const std::string& item : split(list.substr(list.starts_with("trace=") ? 6 : 0), ", "))
            report.syscalls.push_back(item);
        report.view.filter = CallFilter(report.syscalls);
    };
    const auto sort = [&report](const std::string& key) {
        report.view.sort = find_sort_key(key).name;
        report.view.has_chosen_sort = true;
    };
    return options_of(report.output) +
           Options{
               flag("--threads", "Show each thread too", report.view.by_thread),
               {"-e,--syscalls", "LIST", "Show only these: read,%net,!futex", pick},
               {"--sort", "KEY", sort_key_names(), sort},
               {"--what-if", "crossing=+TIME|FILE", "Predict the slowdown from a dearer crossing",
                [&report](const std::string& text) { report.view.what_if = parse_what_if(text); }},
               {"--top", "N", "Rows in each text table; 0 for all",
                [&report](const std::string& text) {
                    std::uint64_t rows = 0;
                    count_option("--top", "", rows, 0, UINT32_MAX).take(text);
                    report.top = rows;
                }},
               full_option(report.full),
           };
}

}  // namespace systoll
