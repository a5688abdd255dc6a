#pragma once

#include "cli/printer.h"
#include "cli/session.h"

namespace systoll {

// Returns the exit status.
int run_stat(const SessionOptions& session, const ReportOptions& report, const Argv& command);

}  // namespace systoll
