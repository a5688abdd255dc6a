#include "run/top.h"

#include <memory>

#include "cli/shared_options.h"

namespace systoll {
namespace {

struct TopCommand : Top {
    Options options() {
        return options_of(session) + options_of(report) +
               Options{flag("-b,--batch", "Print plain intervals, as with no terminal", batch),
                       text_option("--replay", "FILE", "Step through a recording or a history",
                                   recording),
                       choice_option("--demo", "Watch a built-in workload", demo,
                                     {"null", "io", "meta", "mmap", "switch"})} +
               options_of(range);
    }
};

}  // namespace

Command top_command() {
    const auto top = std::make_shared<TopCommand>();
    return {"top", "Watch who pays the most, and for what (the default)", top->options(),
            [top](const Argv& command) { return top->run(command); }, true};
}

}  // namespace systoll
