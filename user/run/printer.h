// Prints Samples as reports, for any command that does.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/workload.h"
#include "render/text.h"
#include "run/argv.h"
#include "run/output.h"

namespace systoll {

struct ReportOptions {
    OutputOptions output;
    View view;
    std::vector<std::string> syscalls;
    std::string folded_path;
    bool folds_profile = false;  // whole, though the view has --stacks
    std::string pprof_path;
    std::optional<std::size_t> top;
    bool full = false;
};

class Printer {
public:
    Printer(const ReportOptions& options, int default_fd);

    // Returns false once the reader has gone away.
    bool print(const Sample& sample, std::optional<Span> span = {});
    // The Sample is empty if the workload was not traced.
    void print(const WorkloadResult& result, Sample total);
    // Writes --pprof, of all that has been printed.
    void finish();

private:
    void write_stacks(const Sample& sample, const Interval& interval);

    const ReportOptions& options_;
    Output out_;
    std::optional<Output> folded_;
    std::optional<Output> pprof_;
    Sample total_;
    const char* gap_ = "";
};

}  // namespace systoll
