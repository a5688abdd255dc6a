// Turns the settings of a command line and its job files into jobs.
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
