#include "run/stat.h"

#include <memory>

#include "cli/shared_options.h"

namespace systoll {

Command stat_command() {
    const auto session = std::make_shared<SessionOptions>();
    const auto report = std::make_shared<ReportOptions>();
    const auto record = std::make_shared<RecordOptions>();
    return {"stat", "Trace, and print what each syscall and process cost",
            options_of(*session) + options_of(*report) + inspection_options_of(*session) +
                profile_options_of(*report) + options_of(*record),
            [=](const Argv& command) { return run_stat(*session, *report, command, *record); },
            true};
}

}  // namespace systoll
