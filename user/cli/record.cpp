#include "run/record.h"

#include <memory>

#include "base/text.h"
#include "cli/shared_options.h"

namespace systoll {
namespace {

struct RecordCommand : Record {
    Options options() {
        Options tracing = options_of(session);
        Option& budget = *std::ranges::find(tracing, "--budget", &Option::names);
        budget.take = [this, take = budget.take](const std::string& text) {
            take(text);
            has_budget = true;
        };
        return options_of(file, "-o,--output") + options_of(history) + tracing +
               inspection_options_of(session) +
               Options{{"-e,--syscalls", "LIST", "Apply those two only to these: read,%net,!futex",
                        [this](const std::string& list) {
                            session.targets.inspected = CallFilter(split(list, ", "));
                        }},
                       flag("--threads", "Keep each thread apart too", by_thread),
                       flag("-q,--quiet", "Print nothing but errors", session.quiet)};
    }
};

}  // namespace

Command record_command() {
    const auto record = std::make_shared<RecordCommand>();
    return {"record", "Trace, and save every interval to a file or a history", record->options(),
            [record](const Argv& command) { return record->run(command); }, true};
}

}  // namespace systoll
