// What the workloads' commands share.
#pragma once

#include "cli/command.h"
#include "run/gen_runner.h"

namespace systoll {

// Those that a sweep cannot vary.
Options options_of(GenOptions& gen);
Command io_command();

}  // namespace systoll
