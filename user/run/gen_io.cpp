#include "run/gen_io.h"

#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "gen/io_files.h"
#include "gen/job_list.h"
#include "gen/job_options.h"

namespace systoll {
namespace {

// A sweep's value is for every job, over its own.
std::vector<Variable> variables_of(std::vector<IoOptions>& jobs) {
    std::vector<Variable> variables;
    for (const JobOption& option : job_options()) {
        if (option.names == "name" || option.names == "filename") continue;
        variables.push_back(
            {"--" + join(split(option.names, ","), ",--"), [&](const std::string& text) {
                 std::vector<std::string> notes;
                 for (IoOptions& job : jobs) option.take(job, {text, job.dialect, notes});
             }});
    }
    return variables;
}

}  // namespace

int GenIo::run() {
    for (const std::string& file : files)
        std::ranges::move(read_job_file(file), std::back_inserter(settings));
    JobList list = list_jobs(settings, sections);
    for (const std::string& note : list.notes) notify("note: " + note);
    if (parse_only) {
        Output(gen.output.path, STDOUT_FILENO)
            .write(gen.output.json ? jobs_json(list.jobs) : jobs_text(list.jobs));
        return kExitSuccess;
    }
    IoFiles io_files(keep, destroy_data);
    const auto make = [&](std::uint32_t, const Progress& progress) {
        const auto writer = std::ranges::find_if(list.jobs, &IoOptions::writes);
        if (read_only && writer != list.jobs.end())
            throw Error::usage("job " + writer->name + " writes, and --readonly forbids that");
        return make_io_workload(list.jobs, io_files, progress);
    };
    return GenRunner(gen, variables_of(list.jobs), make).run();
}

}  // namespace systoll
