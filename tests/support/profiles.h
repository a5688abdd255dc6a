// Checks of the profile that the short and the long tests share.
#pragma once

#include "runtimes.h"
#include "tracing.h"

namespace systoll::test {

// Of the profile's rows in these states, or in any, that have a frame with that text.
double time_under(const Json& report, const std::string& frame, const Argv& states = {});

struct SplitTrace {
    double seconds;
    double points;  // by which a share may be off
    Argv options = {};
    bool is_in_container = false;
    Argv launcher = systoll({});
};

// One copy of the runtime's program computes, and another sleeps.
void expect_splits(const TestRuntime& runtime, const SplitTrace& how);
void expect_no_wrong_names(const TestRuntime& runtime, double seconds);

}  // namespace systoll::test
