// `systoll compare`.
#pragma once

#include "run/output.h"
#include "run/span_comparison.h"
#include "run/trials.h"

namespace systoll {

struct Compare {
    std::vector<std::string> paths;
    Trials trials;
    SpanComparison spans;
    OutputOptions output;
    bool html = false;
    bool full = false;
    bool gate = false;
    double detect_pct = 1;
    double tolerated_pct = 0;

    // Returns the exit status.
    int run();

private:
    void write(Output& out, const Comparison& comparison) const;
    [[nodiscard]] int judge(const Comparison& comparison) const;
};

}  // namespace systoll
