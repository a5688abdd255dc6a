#include "cli/printer.h"

#include "base/text.h"
#include "model/columns.h"
#include "report/json.h"

namespace systoll {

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
               count_option("--top", "Rows in each text table (15); 0 for all", top, 0, UINT32_MAX),
           };
}

Printer::Printer(const ReportOptions& options, int default_fd)
    : options_(options), out_(options.output.path, default_fd) {}

bool Printer::print(const Sample& sample) {
    const Interval interval = make_interval(sample, options_.view);
    if (options_.output.json) return out_.write(interval_json(interval));
    return out_.write(std::exchange(gap_, "\n") +
                      interval_text(interval, {out_.width(), options_.top}));
}

void Printer::print(const WorkloadResult& result, Sample total) {
    WorkloadRun run{result, std::nullopt};
    total.counters = result.counters;
    if (total.duration_ns > 0) run.trace = make_interval(total, options_.view);
    out_.write(options_.output.json ? workload_json(run)
                                    : workload_text(run, {out_.width(), options_.top}));
}

}  // namespace systoll
