// Processes become programs, in every output.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <regex>

#include "base/text.h"
#include "core/exited.h"
#include "core/script.h"
#include "render/html.h"
#include "render/json.h"
#include "render/metrics.h"
#include "render/text.h"
#include "samples.h"
#include "store/reader.h"
#include "top/browser.h"

namespace systoll {
namespace {

using testing::HasSubstr;
using testing::Not;

void add_tiny_reads(ProcessSample& process, std::uint64_t calls) {
    Tally& reads = process.rows[kRead] = timed_calls(calls, 1000);
    reads.sums[SUM_AMOUNT] = calls;
    reads.cells.push_back({CELL_SIZE + size_bucket(1), calls});
}

std::string script_in(const std::string& line) {
    std::string command;
    for (const std::string& word : split(line, " ")) command += word + '\0';
    return script_of(line.substr(0, line.find(' ')), command);
}

TEST(Script, IsTheFileModuleClassOrJar) {
    for (const auto& [line, script] : std::vector<std::pair<std::string, std::string>>{
             {"python3 /srv/app.py --password hunter2", "/srv/app.py"},
             {"python3.11 -u -W ignore -Xdev worker hunter2", "worker"},
             {"python3 -m http.server 8000", "http.server"},
             {"python3 -mvenv here", "venv"},
             {"java -Xmx1g -Dtoken=hunter2 -cp a.jar:b.jar com.example.Main hunter2",
              "com.example.Main"},
             {"java -ea -jar /opt/shop.jar --key hunter2", "/opt/shop.jar"},
             {"node --max-old-space-size=99 -r dotenv/config server hunter2", "server"},
             {"node --inspect index.js", "index.js"},
             {"bash -eu -o pipefail ./deploy hunter2", "./deploy"},
         }) {
        EXPECT_EQ(script_in(line), script) << line;
    }
}

TEST(Script, NoOtherArgumentIsEverTaken) {
    for (const char* line :
         {"python3 -c hunter2", "python3 -uc hunter2 x.py", "python3 - hunter2", "sh -c hunter2",
          "bash -ec hunter2", "bash -s hunter2", "node -e hunter2", "node --eval hunter2",
          "node --title hunter2 app.js", "perl -ne hunter2", "php -r hunter2", "php -d hunter2",
          "java @options hunter2", "ruby -e hunter2", "node_exporter hunter2", "shred hunter2",
          "mysql hunter2", "python3 KEY=hunter2"})
        EXPECT_EQ(script_in(line), "") << line;
    EXPECT_EQ(script_of("python3", std::string("python3\0cut-shor", 16)), "");
}

TEST(Programs, ShortLivedProcessesAreOneRowAndOneFinding) {
    for (const std::uint32_t count : {800, 5000}) {
        Sample sample;
        for (std::uint32_t pid = 1; pid <= count; pid++) {
            ProcessSample& process = add_process(sample, pid, "job", 2'000'000);
            add_tiny_reads(process, 300);
            process.exited = true;
            process.exits = 1;
        }
        fold_exited(sample);
        const Interval interval = make_interval(sample, {});
        ASSERT_EQ(interval.programs.size(), 1);
        EXPECT_EQ(interval.programs[0].processes, count);
        EXPECT_EQ(interval.programs[0].costs().calls(), 300 * count);
        ASSERT_EQ(interval.findings.size(), 1);
        EXPECT_EQ(interval.findings[0].id, "small-io");
        EXPECT_EQ(interval.findings[0].cost_ns, 300.0 * count * 1000);
    }
}

TEST(Programs, OneWorkerAtFaultIsNotHiddenByTheRest) {
    Sample sample;
    for (std::uint32_t pid = 1; pid <= 50; pid++) add_process(sample, pid, "worker", 1'000'000'000);
    add_tiny_reads(sample.processes[{17, 1}], 500'000);
    const Interval interval = make_interval(sample, {});
    ASSERT_EQ(interval.findings.size(), 1);
    EXPECT_THAT(interval.findings[0].text(), testing::StartsWith("worker (17) made"));
    EXPECT_EQ(interval.programs.at(0).trouble, "small-io");
}

TEST(Programs, NamesakesAreToldApartAndScriptsStayOutOfMetrics) {
    Sample sample;
    std::uint32_t pid = 0;
    for (const auto& [script, cgroup] : {std::pair("/a/main.py", "/x"),
                                         {"/b/main.py", "/x"},
                                         {"/a/job.py", "/x"},
                                         {"/a/job.py", "/y"},
                                         {"/a/lone.py", "/y"}}) {
        ProcessSample& process = add_process(sample, ++pid, "python3", 1'000'000'000);
        add_tiny_reads(process, 500'000 - pid);
        process.script = script;
        process.cgroup = cgroup;
    }
    const Interval interval = make_interval(sample, {});
    const nlohmann::json report = nlohmann::json::parse(interval_json(interval));
    std::vector<std::string> names;
    for (const nlohmann::json& row : report.at("programs")) names.push_back(row.at("name"));
    EXPECT_THAT(names, testing::ElementsAre("python3 /a/main.py", "python3 /b/main.py",
                                            "python3 job.py in x", "python3 job.py in y",
                                            "python3 lone.py"));
    Metrics metrics({}, {});
    metrics.add(interval, 1);
    EXPECT_THAT(metrics.render(), testing::AllOf(HasSubstr("finding_cost_ratio{comm=\"python3\""),
                                                 Not(HasSubstr(".py"))));
}

TEST(Programs, TheShortReportStaysShortWhateverItHasToSay) {
    Sample sample;
    for (std::uint32_t pid = 1; pid <= 40; pid++) {
        ProcessSample& process =
            add_process(sample, pid, "job" + std::to_string(pid), 1'000'000'000);
        add_tiny_reads(process, 900'000);
        process.rows[100 + pid] = timed_calls(500'000, 700);
    }
    sample.losses[LOSS_NO_ROW] = 3;
    const std::string text = interval_text(make_interval(sample, {}), {});
    EXPECT_LE(std::ranges::count(text, '\n'), 40);
    EXPECT_THAT(split(text, "\n").at(1), testing::StartsWith("[small-io]"));
    EXPECT_THAT(text, testing::AllOf(HasSubstr("more findings"), HasSubstr("Lost: 3")));
}

TEST(Programs, PeopleSeeThemByTroubleAndActiveTimeAndJsonByCost) {
    Sample sample;
    add_process(sample, 1, "proxy", 100'000'000).rows[kEpollWait] = timed_calls(100, 9000);
    add_process(sample, 2, "cruncher", 900'000'000).rows[kEpollWait] = timed_calls(10, 1000);
    add_tiny_reads(add_process(sample, 3, "sick", 400'000'000), 200'000);
    const auto order = [&](const View& view) {
        const std::string text = interval_text(make_interval(sample, view), {});
        return text.substr(text.find("PID PROGRAM"));
    };
    EXPECT_THAT(order({}), testing::ContainsRegex("3 sick .*2 cruncher .*1 proxy "));
    EXPECT_THAT(order({.filter = {}, .has_chosen_sort = true}),
                testing::ContainsRegex("3 sick .*1 proxy .*2 cruncher "));
    EXPECT_EQ(nlohmann::json::parse(interval_json(make_interval(sample, {})))
                  .at("programs")
                  .at(1)
                  .at("name"),
              "proxy");
}

TEST(Programs, HtmlHasEveryTableAndColumnThatTheTextHas) {
    for (const char* name : {"every-subject", "churn", "inspected"}) {
        RecordingReader reader(std::string(SYSTOLL_SOURCE "/tests/fixtures/releases/844be9a/") +
                               name + ".gz");
        Sample total;
        while (const std::optional<Sample> sample = reader.next()) total.extend(*sample);
        HtmlReport page;
        page.trace = make_interval(total, {});
        const std::string html = report_html(page);
        int headings = 0;
        for (const std::string& line : split(interval_text(*page.trace, {.full = true}), "\n")) {
            if (!std::regex_match(line, std::regex("[-+%, A-Z059]{20,}"))) continue;
            headings++;
            for (const std::string& word : split(line, " "))
                EXPECT_THAT(html,
                            testing::AnyOf(HasSubstr("<button>" + word), HasSubstr(' ' + word)))
                    << name;
        }
        EXPECT_GE(headings, 6) << name;
    }
}

TEST(Programs, TheOneInTroubleComesFirstInTheViewWithItsFindingWhole) {
    Sample sample;
    add_process(sample, 1, "big", 1'900'000'000).rows[kEpollWait] = timed_calls(1000, 1'500'000);
    add_tiny_reads(add_process(sample, 2, "small", 400'000'000), 200'000);
    auto frame = std::make_shared<Frame>();
    frame->interval = make_interval(sample, {});
    Browser browser({}, {}, false);
    browser.show(frame);
    const auto screen = [&] {
        std::vector<std::string> words;
        for (const Line& line : browser.draw({80, 24, false}))
            std::ranges::copy(split(line.text(), " "), std::back_inserter(words));
        return join(words, " ");
    };
    EXPECT_THAT(screen(), HasSubstr(frame->interval.findings.at(0).text()));
    EXPECT_THAT(screen(), testing::ContainsRegex("ACTIVE .*CPU% TOLL.* >! 2 small .* 1 big "));
    browser.press('e');
    EXPECT_THAT(screen(), testing::ContainsRegex("> small \\(2\\) SYSCALL .*read 200k "));
}

}  // namespace
}  // namespace systoll
