#include <unistd.h>

#include <memory>

#include "base/error.h"
#include "cli/output.h"
#include "cli/trials.h"
#include "report/comparison.h"
#include "report/html.h"

namespace systoll {
namespace {

struct Compare {
    std::vector<std::string> paths;
    Trials trials;
    OutputOptions output;
    bool html = false;
    bool gate = false;
    double detect_pct = 1;
    double tolerated_pct = 0;

    Options options() {
        return Options{
                   operands("SIDES", "A and B, each a recording or a folder of them", paths),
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
                   flag("--html", "Write one self-contained page", html),
               } +
               output.options();
    }

    int run() {
        if (html) settle_html_output(output, paths);
        if (paths.size() + trials.commands.size() != 2 || paths.size() == 1)
            throw Error::usage("compare takes two sides",
                               "write compare A B, or compare --run 'CMD A' --run 'CMD B'");
        // Recordings are read before the output exists, since it may be in their folder.
        std::array<Side, 2> sides;
        if (!paths.empty()) sides = load_sides(paths[0], paths[1]);
        Output out(output.path, STDOUT_FILENO);
        if (paths.empty()) sides = trials.run();
        const Comparison comparison = compare(sides, detect_pct);
        out.write(html          ? comparison_html(comparison)
                  : output.json ? comparison_json(comparison)
                                : comparison_text(comparison, out.width()));
        if (paths.empty() && std::min(sides[0].runs.size(), sides[1].runs.size()) < trials.runs)
            throw Error("interrupted; the comparison is of the runs until then");
        return gate || tolerated_pct > 0 ? judge(comparison) : kExitSuccess;
    }

    [[nodiscard]] int judge(const Comparison& comparison) const {
        if (comparison.verdict == Verdict::kTooFewRuns)
            notify("warning: with so few runs, no regression could have been found");
        const std::vector<const ComparedRow*> regressions = comparison.regressions(tolerated_pct);
        for (const ComparedRow* row : regressions)
            notify("regression: " + metric_label(row->key, comparison.basis));
        return regressions.empty() ? kExitSuccess : kExitFailure;
    }
};

}  // namespace

Command compare_command() {
    const auto compare = std::make_shared<Compare>();
    return {"compare", "Say whether two sets of runs differ, and how surely", compare->options(),
            [compare](const Argv&) { return compare->run(); }};
}

}  // namespace systoll
