// A command line with no --name and no job file, which fio could not run. It expands to one job,
// and nothing after that knows of it.
//
// What the line has, and what the job then gets:
// - `4KiB`, `1.5G`, `--ops=10k`, `--runtime=0.5` or `1h30m`: The number as systoll's other commands
//   read it: 4,096 bytes, 10,000 operations.
// - `--runtime`, `--ops` or `--number_ios`, with no `--time_based`, `--loops` or `--io_size`:
//   `--time_based --invalidate=0`, and still its `--start`. It goes on past one pass, and empties
//   the cache only once.
// - `--number_ios` in a job that is time-based, either way: `--ops` in its place.
// - No `--size` or `--filesize`: `--filesize` of the shortest of its files that exists and that
//   systoll did not make, or else `--size=64M`.
// - No `--iodepth`: One batch.
// - No `--unlink`: `--unlink=1`.
// - No `--filename`, `--filename_format` or `--unlink=0`: Nameless files in `--directory`,
//   `$TMPDIR` or `/var/tmp`.
// - `--directory`: That one folder, for each `--filename` that does not begin with `/`, in any
//   order.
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
