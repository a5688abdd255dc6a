// How often is the first finding right? tests/corpus/score.py has the checks and their targets.
#include <fmt/core.h>
#include <sys/prctl.h>

#include <csignal>
#include <regex>

#include "base/error.h"
#include "base/text.h"
#include "bench.h"
#include "tracer.h"

namespace systoll::bench {
namespace {

void score_corpus(Session& session) {
    // If the run is interrupted, the script must get the chance to stop its servers.
    test::Child script({"env", "SYSTOLL=" + systoll_path(), "/usr/bin/python3", "-B",
                        "tests/corpus/score.py", session.is_quick() ? "unbuffered-lines" : ""},
                       [] { prctl(PR_SET_PDEATHSIG, SIGINT); });
    const test::Outcome outcome = script.wait(2 * kHour);
    const std::regex score(R"( *(\d+) of +(\d+) \(target (\d+)%\): (.*))");
    for (const std::string& line : split(outcome.out, "\n")) {
        if (line.starts_with("MISS")) fmt::print("  {}\n", line);
        std::smatch parts;
        if (!std::regex_match(line, parts, score)) continue;
        session.judge(parts.str(4), "%",
                      {100 * std::stod(parts[1]) / std::stod(parts[2]), std::stoul(parts[2])},
                      at_least(std::stod(parts[3])));
    }
    if (session.results().empty()) throw Error("the corpus gave no score:\n" + outcome.err);
}

const Benchmark kCorpus(
    "corpus", "how often the first finding names a planted cause",
    "`tests/corpus` plants causes in Postgres, nginx, redis, SQLite, git, fio, shell scripts, and "
    "services in Java, Go, Node and Python. Each has a sick and a cured form, and other programs "
    "are "
    "healthy. A sample is one case, traced once: for 2 to 5 s, or 10 s under the budget. A gain is "
    "the "
    "median of three turns of both forms. The rules were developed against these cases, so expect "
    "less on others.",
    score_corpus);

}  // namespace
}  // namespace systoll::bench
