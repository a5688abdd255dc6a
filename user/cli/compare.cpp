#include "run/compare.h"

#include <memory>

#include "cli/shared_options.h"

namespace systoll {
namespace {

struct CompareCommand : Compare {
    Options options() {
        return Options{
                   operands("SIDES", "A and B, each a recording or a folder of them; or a history",
                            paths),
                   list_option("--run", "'CMD'",
                               "Given twice: run these in turn, in place of A and B",
                               trials.commands),
                   count_option("--runs", "Runs of each (10)", trials.runs, 1, 9999),
                   count_option("--warmup", "Runs of each that are not counted (1)",
                                trials.warm_ups, 0, 1000),
                   flag("--no-trace", "Only time them; needs no privilege", trials.trace, false),
                   flag("--as-root", "Under sudo, run them as root, not as the caller",
                        trials.as_root),
                   text_option("--keep", "FOLDER",
                               "Keep their recordings, in FOLDER/a and FOLDER/b", trials.keep),
                   percent_option("--detect", "Say how many runs this difference needs (1%)",
                                  detect_pct, 0.01),
                   flag("--fail-on-regression", "Exit with 1 if B is surely worse in any row",
                        gate),
                   percent_option("--tolerate", "The same, but only if by more than this",
                                  tolerated_pct, 0),
                   flag("--full", "Print every difference, and the rows with no evidence", full),
                   flag("--html", "Write one self-contained page", html),
               } +
               options_of(spans.range) +
               Options{
                   {"--against", "WHEN",
                    "In a history, A begins that much earlier, or then (each day of the last week)",
                    [this](const std::string& text) { spans.against = TimePoint::parse(text); }},
                   list_option("--comm", "NAME",
                               "In a history, compare only processes of this name",
                               spans.selection.comms)} +
               options_of(spans.selection.named, "In a history, compare only") + options_of(output);
    }
};

}  // namespace

Command compare_command() {
    const auto compare = std::make_shared<CompareCommand>();
    return {"compare", "Say what changed between two recordings, spans or sets of runs",
            compare->options(), [compare](const Argv&) { return compare->run(); }};
}

}  // namespace systoll
