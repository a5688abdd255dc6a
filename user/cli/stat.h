#pragma once

#include "cli/printer.h"
#include "cli/recorder.h"
#include "cli/session.h"

namespace systoll {

// Returns the exit status.
int run_stat(SessionOptions session, const ReportOptions& report, const Argv& command,
             const RecordOptions& record = {});

}  // namespace systoll
