#pragma once

#include "run/printer.h"
#include "run/recorder.h"
#include "run/session.h"

namespace systoll {

// Returns the exit status.
int run_stat(SessionOptions session, ReportOptions report, const Argv& command,
             const RecordOptions& record = {});

}  // namespace systoll
