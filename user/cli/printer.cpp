#include "cli/printer.h"

#include <unistd.h>

#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "model/columns.h"
#include "report/diagnosis.h"
#include "report/json.h"
#include "store/saved_crossing.h"

namespace systoll {

namespace {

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

Option ReportOptions::folded_option() {
    return text_option("--folded", "FILE", "Write the stacks for flame-graph tools", folded_path);
}

Options ReportOptions::options() {
    const auto pick = [this](const std::string& list) {
        for (const std::string& item : split(list.substr(list.starts_with("trace=") ? 6 : 0), ", "))
            syscalls.push_back(item);
        view.filter = CallFilter(syscalls);
    };
    const auto sort = [this](const std::string& key) { view.sort = find_sort_key(key).name; };
    return output.options() +
           Options{
               flag("--threads", "Show each thread too", view.by_thread),
               {"-e,--syscalls", "LIST", "Show only these: read,%net,!futex", pick},
               {"--sort", "KEY", sort_key_names(), sort},
               {"--what-if", "crossing=+TIME|FILE", "Predict the slowdown from a dearer crossing",
                [this](const std::string& text) { view.what_if = parse_what_if(text); }},
               count_option("--top", "Rows in each text table (15); 0 for all", top, 0, UINT32_MAX),
           };
}

Printer::Printer(const ReportOptions& options, int default_fd)
    : options_(options), out_(options.output.path, default_fd) {
    if (!options.folded_path.empty()) folded_.emplace(options.folded_path, STDOUT_FILENO);
}

bool Printer::print(const Sample& sample) {
    const Interval interval = make_interval(sample, options_.view);
    if (folded_ && !interval.inspection.has_stacks)
        throw Error("there are no stacks for --folded", "record with --stacks");
    if (folded_) folded_->write(folded_stacks(interval.inspection));
    if (options_.output.json) return out_.write(interval_json(interval));
    return out_.write(std::exchange(gap_, "\n") +
                      interval_text(interval, {out_.width(), options_.top}));
}

void Printer::print(const WorkloadResult& result, Sample total) {
    if (folded_) throw Error("a recording of gen has no stacks for --folded");
    WorkloadRun run{result, std::nullopt};
    total.counters = result.counters;
    if (total.duration_ns > 0) run.trace = make_interval(total, options_.view);
    out_.write(options_.output.json ? workload_json(run)
                                    : workload_text(run, {out_.width(), options_.top}));
}

}  // namespace systoll
