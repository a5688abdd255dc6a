// The DaemonSet, the PodMonitor, the dashboard and the alerts, against what serve really gives.
#include <regex>

#include "../support/scratch.h"
#include "../support/tracing.h"
#include "base/text.h"
#include "base/version.h"

namespace systoll::test {
namespace {

using testing::Contains;
using Words = std::vector<std::string>;

std::string shipped(const std::string& name) {
    return read_file(source_path("tools/packaging/" + name)).value();
}

// The words in the first group of the pattern's first match.
Words words_in(const std::string& text, const std::string& pattern) {
    std::smatch found;
    if (!std::regex_search(text, found, std::regex(pattern))) return {};
    return split(found.str(1), ", |\"{}");
}

// The label by which serve, with those arguments, tells whose CPU time it is.
std::string naming_label(const Argv& arguments) {
    const Scratch scratch;
    Argv own{"--textfile", scratch.path("a.prom"), "--budget", "off", "--no-cache", "--no-io"};
    own = own + Argv{"--no-waits", "--", "true"};
    run_checked(systoll(arguments + own));
    return words_in(scratch.read("a.prom"), R"(\nsystoll_cpu_seconds_total\{(\w+)=)").at(0);
}

void expect_panels_and_alerts_to_show(const std::string& label) {
    const std::regex of_a_name("topk.*(crossing_seconds|cache_added|finding_cost)");
    int shown = 0;
    const Json dashboard = Json::parse(shipped("dashboard.json"));
    for (const Json& panel : dashboard.at("panels")) {
        const std::string query = panel.at("targets").at(0).at("expr");
        if (!std::regex_search(query, of_a_name)) continue;
        EXPECT_THAT(words_in(query, R"(sum by \((.*?)\))"), Contains(label)) << query;
        EXPECT_THAT(words_in(panel.at("targets").at(0).at("legendFormat"), "(.*)"),
                    Contains(label));
        shown++;
    }
    for (const std::string& line : split(shipped("alerts.yml"), "\n")) {
        if (line.find("$labels") == std::string::npos) continue;
        EXPECT_THAT(words_in(line, "(.*)"), Contains("$labels." + label));
        shown++;
    }
    EXPECT_EQ(shown, 9);
}

TEST(Fleet, PanelsAndAlertsNameWhatEachChoiceOfByGives) {
    const Words choices = words_in(run(systoll({"serve", "--by", "?"})).err, "one of (.*)");
    ASSERT_THAT(choices, Contains("pod"));
    for (const std::string& choice : choices)
        expect_panels_and_alerts_to_show(naming_label({"serve", "--by", choice}));
}

TEST(Fleet, TheDaemonSetsLabelSurvivesItsPodMonitor) {
    const std::string daemonset = shipped("daemonset.yml");
    const Scratch history;
    Argv arguments = words_in(daemonset, R"(args: \[(.*)\])");
    std::ranges::replace(arguments, std::string("0.0.0.0:9714"), std::string("127.0.0.1:0"));
    std::ranges::replace(arguments, std::string("/history"), history.path());
    ASSERT_THAT(arguments, testing::IsSupersetOf({std::string("127.0.0.1:0"), history.path()}));
    const std::string label = naming_label(arguments);
    expect_panels_and_alerts_to_show(label);
    EXPECT_THAT(daemonset, HasSubstr("seccompProfile: {type: Unconfined}"));
    EXPECT_THAT(daemonset, HasSubstr("localhost/systoll:" + std::string(kVersion) + '\n'));

    const std::string monitor = shipped("podmonitor.yml");
    EXPECT_THAT(words_in(monitor, "labeldrop, regex: (.*)"),
                testing::IsSupersetOf({label, std::string("container")}));
    EXPECT_EQ(words_in(monitor, "matchLabels: (.*)"), words_in(daemonset, "matchLabels: (.*)"));
    EXPECT_EQ(words_in(monitor, "- port: (.*)"), words_in(daemonset, R"((\w+), containerPort)"));
}

}  // namespace
}  // namespace systoll::test
