// Every output of some recordings, against tests/fixtures/golden. After a change that is meant, run
// these with SYSTOLL_RENEW_GOLDEN=1, and read the diff.
#include <gtest/gtest.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "render/json.h"
#include "render/metrics.h"
#include "render/text.h"
#include "store/reader.h"

namespace systoll {
namespace {

constexpr std::size_t kRowsPinned = 2;

// Long lists repeat one shape, and the release's own reports pin their values.
void shorten(nlohmann::json& json) {  // NOLINT(misc-no-recursion)
    if (json.is_array() && json.size() > kRowsPinned)
        json.erase(json.begin() + kRowsPinned, json.end());
    if (!json.is_structured()) return;
    for (nlohmann::json& item : json) shorten(item);
}

class Golden : public testing::TestWithParam<std::string> {
protected:
    Golden() {
        while (const std::optional<Sample> sample = reader_.next()) total_.extend(*sample);
    }

    static void expect(const std::string& suffix, const std::string& text) {
        const std::string path = SYSTOLL_SOURCE "/tests/fixtures/golden/" + GetParam() + suffix;
        if (std::getenv("SYSTOLL_RENEW_GOLDEN") != nullptr) std::ofstream(path) << text;
        EXPECT_EQ(read_file(path).value_or(""), text) << path;
    }

    RecordingReader reader_{SYSTOLL_SOURCE "/tests/fixtures/releases/844be9a/" + GetParam() +
                            ".gz"};
    Sample total_;
};

TEST_P(Golden, Text) {
    expect(".txt", interval_text(make_interval(total_, {}), {}));
    expect(".full.txt", interval_text(make_interval(total_, {}), {.top = 3, .full = true}));
}

TEST_P(Golden, Json) {
    nlohmann::json report = nlohmann::json::parse(interval_json(make_interval(total_, {})));
    shorten(report);
    std::string lines;
    for (const auto& [key, value] : report.items()) lines += key + ' ' + value.dump() + '\n';
    expect(".keys", lines);
}

TEST_P(Golden, Metrics) {
    Metrics metrics(reader_.header().host, {.most_series = 6});
    metrics.add(make_interval(total_, {.filter = CallFilter({"read", "getppid"})}), 1);
    expect(".prom", metrics.render());
}

INSTANTIATE_TEST_SUITE_P(Recordings, Golden,
                         testing::Values("every-subject", "churn", "inspected", "budget"));

}  // namespace
}  // namespace systoll
