// What each release accepted, printed and stored still holds. tools/freeze-release.sh saves it.
#include <filesystem>
#include <map>
#include <regex>
#include <set>

#include "../support/scratch.h"
#include "../support/tracing.h"
#include "base/text.h"

namespace systoll::test {
namespace {

namespace fs = std::filesystem;

using Lines = std::vector<std::string>;

Lines releases() {
    Lines names;
    for (const fs::directory_entry& entry :
         fs::directory_iterator(source_path("tests/fixtures/releases")))
        names.push_back(entry.path().filename());
    return names;
}

// Keys as keys.txt has them: "cache.files.path".
std::set<std::string> keys_in(const Json& report) {
    const std::regex index("/[0-9]+");
    std::set<std::string> keys;
    const Json flat = report.flatten();
    for (const auto& [pointer, value] : flat.items()) {
        std::string key;
        for (const std::string& part : split(std::regex_replace(pointer, index, ""), "/"))
            keys.insert(key += (key.empty() ? "" : ".") + part);
    }
    return keys;
}

class Promises : public testing::TestWithParam<std::string> {
protected:
    static std::string path(const std::string& name) {
        return source_path("tests/fixtures/releases/" + GetParam() + '/' + name);
    }

    static Lines lines(const std::string& name) {
        return split(read_file(path(name)).value(), "\n");
    }

    static Argv recordings() {
        Argv paths;
        for (const fs::directory_entry& entry : fs::directory_iterator(path(""))) {
            if (entry.path().extension() == ".gz") paths.push_back(entry.path());
        }
        return paths;
    }

    static Argv histories() { return fs::exists(path("history")) ? Argv{path("history")} : Argv{}; }

    static Outcome run_there(const Argv& arguments) {
        return run_checked(Argv{"env", "--chdir", path(""), "TZ=UTC"} + systoll(arguments));
    }

    // A line of corrections.txt is a report's name, a pattern of JSON pointers, and the reason.
    static bool is_corrected(const std::string& report, const std::string& pointer) {
        return std::ranges::any_of(split(read_file(path("corrections.txt")).value_or(""), "\n"),
                                   [&](const std::string& line) {
                                       const Lines words = split(line, " ");
                                       return words.at(0) == report &&
                                              std::regex_match(pointer, std::regex(words.at(1)));
                                   });
    }
};

TEST_P(Promises, WhatItStoredGivesTheSameReports) {
    for (const std::string& line : lines("reports.txt")) {
        const Argv words = split(line, " ");
        const Outcome now = run_there(Argv(words.begin() + 1, words.end()) + Argv{"--json"});
        EXPECT_THAT(now.err, Not(HasSubstr("warning"))) << line;
        const Json then = Json::parse(read_file(path(words[0] + ".json")).value());
        for (const Json& change : Json::diff(then, Json::parse(now.out))) {
            const std::string pointer = change.at("path");
            const bool new_key = change.at("op") == "add" && !pointer.ends_with("/-");
            // A finding's sentences are for people, and are no promise.
            const bool is_prose =
                change.at("op") == "replace" &&
                std::regex_match(pointer, std::regex("/findings/[0-9]+/(evidence|remedy|text)"));
            EXPECT_TRUE(new_key || is_prose || is_corrected(words[0], pointer))
                << line << ": " << change;
        }
    }
}

TEST_P(Promises, WhatItStoredOpensInEveryOutput) {
    for (const std::string& stored : recordings() + histories()) {
        EXPECT_THAT(run_there({"report", stored}).out, HasSubstr("SYSCALL"));
        EXPECT_THAT(run_there({"report", stored, "--html"}).out, HasSubstr("SYSCALL"));
        EXPECT_THAT(run_there({"top", "--replay", stored}).out, HasSubstr("SYSCALL"));
    }
}

TEST_P(Promises, ItsJsonKeysAreAllThere) {
    std::string command;
    std::set<std::string> keys;
    for (const std::string& line : lines("keys.txt")) {
        if (line.starts_with(' ')) {
            EXPECT_TRUE(keys.contains(std::string(trim(line)))) << command << ":" << line;
        } else {
            command = line;
            keys = keys_in(Json::parse(run_there(split(line, " ")).out));
        }
    }
}

TEST_P(Promises, ItsFlagsAreAllThere) {
    std::map<std::string, std::string> helps;
    for (const std::string& line : lines("flags.txt")) {
        const std::string command = line.substr(0, line.find(" -"));
        const Lines flag = split(line.substr(command.size()), " ");
        std::string& help = helps[command];
        if (help.empty()) help = run_there(split(command, " ") + Argv{"--help"}).out;
        // As in "  -p,--pid PID  Trace these". The help may begin on the next line.
        std::string pattern = "\n  (\\S+,)?" + flag[0] + "(,\\S+)?";
        if (flag.size() == 1) {
            pattern += "(  | ?\n)";
        } else {
            pattern += flag[1] == "VALUE" ? " \\S" : " \\S+\\s+.*[:,] " + flag[1] + "[,\n]";
        }
        EXPECT_TRUE(std::regex_search(help, std::regex(pattern))) << line;
    }
}

TEST_P(Promises, ItsMetricsAreAllThere) {
    const Outcome listed = run_checked(
        Argv{fs::path(workload_path()).replace_filename("list-metrics")} + recordings());
    EXPECT_THAT(split(listed.out, "\n"), testing::IsSupersetOf(lines("metrics.txt")));
}

TEST(Upgrade, AReleasesHistoryKeepsItsPastWhenItIsContinued) {
    int continued = 0;
    for (const std::string& release : releases()) {
        const std::string frozen = source_path("tests/fixtures/releases/" + release + "/history");
        if (!fs::exists(frozen)) continue;
        const Scratch scratch;
        const std::string folder = scratch.path("history");
        fs::copy(frozen, folder);
        Workload workload({"calls", "1000"});
        Child recorder(systoll({"record", "--history", folder, "--budget", "off"}) +
                       workload.as_target());
        recorder.wait_for(Stream::kErr, "tracing");
        workload.finish();
        EXPECT_THAT(recorder.wait().err, Not(HasSubstr("warning: " + folder)));

        const Json before = systoll_json({"report", frozen});
        const Json after = systoll_json({"report", folder});
        EXPECT_EQ(after.at("span").at("from"), before.at("span").at("from"));
        EXPECT_EQ(calls_of(after, "write"), calls_of(before, "write") + 1);  // the job's results
        EXPECT_EQ(calls_of(after, "getppid"), calls_of(before, "getppid") + 1000);
        continued++;
    }
    EXPECT_GT(continued, 0);
}

INSTANTIATE_TEST_SUITE_P(Release, Promises, testing::ValuesIn(releases()),
                         [](const auto& release) { return release.param; });

}  // namespace
}  // namespace systoll::test
