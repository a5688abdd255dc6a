#include "run/gen_io.h"

#include <unistd.h>

#include <set>

#include "base/error.h"
#include "base/text.h"
#include "gen/io_files.h"
#include "gen/job_list.h"
#include "gen/job_options.h"
#include "gen/shorthand.h"

namespace systoll {
namespace {

// A value is only checked here. Each run lists its jobs anew, so none inherits from the one before.
std::vector<Variable> variables_of(std::optional<Setting>& swept, bool is_short) {
    std::vector<Variable> variables;
    for (const JobOption& option : job_options()) {
        if (option.names == "name" || option.names == "filename") continue;
        const std::vector<std::string> names = split(option.names, ",");
        const auto take = [&option, &swept, is_short, key = names[0]](const std::string& text) {
            swept = Setting{Setting::Kind::kOption, key, text};
            if (is_short) swept = in_fio_spelling(*swept);
            IoOptions unused;
            std::vector<std::string> notes;
            option.take(unused, {swept->value, notes});
        };
        variables.push_back({"--" + join(names, ",--"), take});
    }
    return variables;
}

}  // namespace

int GenIo::run() {
    for (const std::string& file : files)
        std::ranges::move(read_job_file(file), std::back_inserter(settings));
    const bool is_short = is_shorthand(settings);
    std::optional<Setting> swept;
    std::set<std::string> noted;
    const auto jobs_now = [&] {
        JobList list =
            is_short ? expand_shorthand(settings, swept) : list_jobs(settings, sections, swept);
        for (const std::string& note : list.notes) {
            if (noted.insert(note).second) notify("note: " + note);
        }
        return std::move(list.jobs);
    };
    (void)jobs_now();  // a mistake is reported before anything else is tried
    if (parse_only) {
        Output(gen.output.path, STDOUT_FILENO)
            .write(gen.output.json ? jobs_json(jobs_now()) : jobs_text(jobs_now()));
        return kExitSuccess;
    }
    IoFiles io_files(keep, destroy_data);
    const auto make = [&](std::uint32_t, const Progress& progress) {
        std::vector<IoOptions> jobs = jobs_now();
        const auto writer = std::ranges::find_if(jobs, &IoOptions::writes);
        if (read_only && writer != jobs.end())
            throw Error::usage("job " + writer->name + " writes, and --readonly forbids that");
        for (const IoOptions& job : jobs) {
            if (destroy_data && job.writes() && job.has_late_directory)
                throw Error::usage("job " + job.name + " would overwrite " + job.filenames[0] +
                                       ", which is not in the directory that is given after it",
                                   "give the directory first, or the whole path in filename");
        }
        return make_io_workload(std::move(jobs), io_files, progress);
    };
    return GenRunner(gen, variables_of(swept, is_short), make).run();
}

}  // namespace systoll
