// Prints Samples as reports, for any command that does.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/command.h"
#include "cli/output.h"
#include "model/interval.h"
#include "report/text.h"

namespace systoll {

struct ReportOptions {
    OutputOptions output;
    View view;
    std::vector<std::string> syscalls;
    std::string folded_path;
    std::uint64_t top = TextLayout{}.top;

    Options options();
    // For the commands that can have stacks.
    Option folded_option();
};

class Printer {
public:
    Printer(const ReportOptions& options, int default_fd);

    // Returns false once the reader has gone away.
    bool print(const Sample& sample);
    // The Sample is empty if the workload was not traced.
    void print(const WorkloadResult& result, Sample total);

private:
    const ReportOptions& options_;
    Output out_;
    std::optional<Output> folded_;
    const char* gap_ = "";
};

}  // namespace systoll
