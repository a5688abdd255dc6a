// Turns the settings of a command line and its job files into jobs.
//
// How far a setting reaches, by fio's rules.
//
// - An option before the first `--name`: The line's jobs, and those of the first job file only.
// - An option in `[global]`: The jobs below it in that file. Each later file starts from the
//   defaults, and waits for the jobs before it.
// - `exitall`, anywhere, even as `exitall=0`: The whole run: each group ends when its first job
//   does.
// - `startdelay`: From the start of the run, even for a job behind a `stonewall`.
// - `directory`: Default names, and a `filename` that comes after it or in the same section of a
//   job file. It is put before the name even if that begins with `/`. Of several folders, copies
//   with default names take one each, and a `filename` gets the first.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gen/io_options.h"
#include "gen/job_file.h"

namespace systoll {

struct JobList {
    std::vector<IoOptions> jobs;
    std::vector<std::string> notes;  // on all that differs from fio
};

// Throws one usage Error with every reason why they cannot run. With `sections`, only those jobs.
// `swept` is a sweep's value, which holds for every job, over its own.
JobList list_jobs(const Settings& settings, const std::vector<std::string>& sections = {},
                  const std::optional<Setting>& swept = {});

// What they are, for --parse-only.
std::string jobs_text(const std::vector<IoOptions>& jobs);
std::string jobs_json(const std::vector<IoOptions>& jobs);
// As "buffered randread of 4.00K blocks, psync".
std::string job_text(const IoOptions& job);

// Of each job, from 0.
std::vector<std::uint32_t> groups_of(const std::vector<IoOptions>& jobs);

}  // namespace systoll
