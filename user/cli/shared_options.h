// The options that several commands have. Each stores into its argument.
#pragma once

#include "base/time_range.h"
#include "cli/command.h"
#include "run/history_recorder.h"
#include "run/printer.h"
#include "run/recorder.h"
#include "run/session.h"

namespace systoll {

Options target_options_of(SessionOptions& session);
Option as_root_option(bool& as_root);
Options options_of(SessionOptions& session);
// --stacks and --slow.
Options inspection_options_of(SessionOptions& session);
Options options_of(HistoryOptions& history);
// `verb` is what is done with them, as "Trace".
Options options_of(CgroupChoice& choice, const std::string& verb);
Options options_of(TimeRange& range);
Options options_of(OutputOptions& output);
Options options_of(RecordOptions& record, const char* names = "--record");
Options options_of(ReportOptions& report);
// For the commands that can have stacks.
Options options_of(stack_weight& stacks);
Options profile_options_of(ReportOptions& report);
Option budget_option(double& budget_pct);
Option full_option(bool& full);

}  // namespace systoll
