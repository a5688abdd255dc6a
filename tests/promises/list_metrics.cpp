// Prints each metric that `serve` would give for some recordings, with its type and labels. No one
// host has them all, so they cannot be listed by asking a server.
#include <fmt/core.h>

#include <regex>
#include <set>

#include "base/text.h"
#include "render/metrics.h"
#include "store/reader.h"

namespace systoll {
namespace {

void list_series(const std::string& text, std::set<std::string>& found) {
    const std::regex label(R"re((\w+)="(\\.|[^"\\])*")re");
    std::string type;
    for (const std::string& line : split(text, "\n")) {
        if (line.starts_with("# TYPE")) type = split(line, " ").back();
        if (line.starts_with('#')) continue;
        std::string series = line.substr(0, line.find_first_of("{ ")) + ' ' + type;
        for (std::sregex_iterator match(line.begin(), line.end(), label), end; match != end;
             ++match)
            series += ' ' + match->str(1);
        found.insert(series);
    }
}

void list_recording(const std::string& path, const char* by, std::set<std::string>& found) {
    RecordingReader reader(path);
    Metrics::Options options;
    options.by = by;
    Metrics metrics(reader.header().host, options);
    while (const std::optional<Sample> sample = reader.next()) {
        metrics.add(make_interval(*sample, {}), 1);
        list_series(metrics.render(), found);
    }
}

}  // namespace
}  // namespace systoll

// NOLINTNEXTLINE(bugprone-exception-escape): the runtime's message is enough for a test's helper
int main(int argc, char** argv) {
    std::set<std::string> found;
    for (int i = 1; i < argc; i++) {
        for (const char* by : {"comm", "cgroup", "container", "pod", "unit"})
            systoll::list_recording(argv[i], by, found);
    }
    for (const std::string& series : found) fmt::print("{}\n", series);
    return 0;
}
