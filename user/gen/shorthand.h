// A command line with no --name and no job file, which fio could not run. It expands to one job,
// and nothing after that knows of it. docs/fio.md has the rules.
#pragma once

#include <optional>

#include "gen/job_list.h"

namespace systoll {

bool is_shorthand(const Settings& settings);
// With a value such as 1.5G, 4KiB or 1h30m, as systoll's other commands take them, made plain.
Setting in_fio_spelling(Setting setting);
// As list_jobs. `swept` must be in fio's spelling.
JobList expand_shorthand(const Settings& line, const std::optional<Setting>& swept = {});

}  // namespace systoll
