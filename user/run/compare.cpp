#include "run/compare.h"

#include <unistd.h>

#include "base/error.h"
#include "compare/comparison_text.h"
#include "history/catalog.h"
#include "run/output.h"
#include "run/trials.h"

namespace systoll {

int Compare::run() {
    if (html) choose_html_output(output, paths);
    if (!paths.empty() && paths.size() <= 2 && trials.commands.empty() &&
        std::ranges::all_of(paths, is_history)) {
        const Comparison comparison = spans.run(paths, detect_pct);
        Output out(output.path, STDOUT_FILENO);
        write(out, comparison);
        return judge(comparison);
    }
    if (!spans.range.is_whole() || spans.against || !spans.selection.picks_all())
        throw Error::usage("spans and targets are chosen only in a history",
                           "give the folder of one");
    if (paths.size() + trials.commands.size() != 2 || paths.size() == 1)
        throw Error::usage("compare takes two sides",
                           "write compare A B, or compare --run 'CMD A' --run 'CMD B'");
    // Recordings are read before the output exists, since it may be in their folder.
    std::array<Side, 2> sides;
    if (!paths.empty()) sides = load_sides(paths[0], paths[1]);
    Output out(output.path, STDOUT_FILENO);
    if (paths.empty()) sides = trials.run();
    const Comparison comparison = compare(sides, detect_pct);
    write(out, comparison);
    if (paths.empty() && std::min(sides[0].runs.size(), sides[1].runs.size()) < trials.runs)
        throw Error("interrupted; the comparison is of the runs until then");
    return judge(comparison);
}

void Compare::write(Output& out, const Comparison& comparison) const {
    out.write(html          ? comparison_html(comparison)
              : output.json ? comparison_json(comparison)
                            : comparison_text(comparison, {.width = out.width(), .full = full}));
}

int Compare::judge(const Comparison& comparison) const {
    if (!gate && tolerated_pct <= 0) return kExitSuccess;
    if (comparison.verdict == Verdict::kTooFewRuns)
        notify("warning: with so few runs, no regression could have been found");
    const std::vector<const ComparedRow*> regressions = comparison.regressions(tolerated_pct);
    for (const ComparedRow* row : regressions)
        notify("regression: " + metric_label(row->key, comparison.basis));
    return regressions.empty() ? kExitSuccess : kExitFailure;
}

}  // namespace systoll
