// The README and the manual point only at what exists, and stay short.
#include <cctype>
#include <filesystem>
#include <regex>
#include <set>

#include "../support/tracing.h"
#include "base/fd.h"
#include "base/text.h"

namespace systoll::test {
namespace {

class Manual : public testing::Test {
protected:
    using Path = std::filesystem::path;
    using Words = std::vector<std::string>;

    static std::string text_of(const Path& path) { return read_file(path).value(); }

    static std::vector<Path> pages() {
        std::vector<Path> found{source_path("README.md")};
        for (const auto& entry : std::filesystem::directory_iterator(source_path("docs"))) {
            if (entry.path().extension() == ".md") found.push_back(entry.path());
        }
        return found;
    }

    static std::vector<Path> pages_and_changelog() {
        std::vector<Path> found = pages();
        found.emplace_back(source_path("CHANGELOG.md"));
        return found;
    }

    // The first group of each match. `^` is the start of a line.
    static Words captures(const std::string& text, const char* pattern) {
        const std::regex regex(pattern, std::regex::ECMAScript | std::regex::multiline);
        return {std::sregex_token_iterator(text.begin(), text.end(), regex, 1),
                std::sregex_token_iterator()};
    }

    // As GitHub makes them from headings.
    static Words anchors_of(const Path& page) {
        Words anchors;
        for (const std::string& heading : captures(text_of(page), "^#+ (.*)")) {
            std::string& anchor = anchors.emplace_back();
            for (const char c : lowercase(heading)) {
                if (c == ' ' || c == '-') anchor += '-';
                if (c == '_' || std::isalnum(static_cast<unsigned char>(c)) != 0) anchor += c;
            }
        }
        return anchors;
    }

    static Words flags_in(const std::string& text) {
        return captures(text, R"((?:^|[^\w-])(--[a-z][\w-]*))");
    }
};

TEST_F(Manual, EveryLinkLeadsToAFileAndAHeading) {
    int checked = 0;
    for (const Path& page : pages_and_changelog()) {
        for (const std::string& link : captures(text_of(page), R"(\]\(([^)]*)\))")) {
            if (link.find("://") != std::string::npos) continue;
            SCOPED_TRACE(page.string() + ": " + link);
            const std::size_t hash = link.find('#');
            const Path target = hash == 0 ? page : page.parent_path() / link.substr(0, hash);
            ++checked;
            if (!std::filesystem::exists(target)) {
                ADD_FAILURE() << "There is no such file";
            } else if (hash != std::string::npos) {
                EXPECT_THAT(anchors_of(target), testing::Contains(link.substr(hash + 1)));
            }
        }
    }
    EXPECT_GT(checked, 50);
}

TEST_F(Manual, EveryFlagIsInSomeCommandsHelp) {
    // Those of docker, googletest and the guest runner.
    std::set<std::string> known{"--rm",           "--cap-add", "--cap-drop", "--security-opt",
                                "--gtest_filter", "--kernel",  "--append"};
    for (const char* command :
         {"", "top", "stat", "calibrate", "record", "report", "compare", "trial", "serve", "doctor",
          "manual", "gen null", "gen io", "gen meta", "gen mmap", "gen switch"}) {
        const Words flags =
            flags_in(run_checked(systoll(split(command, " ") + Argv{"--help"})).out);
        known.insert(flags.begin(), flags.end());
    }
    int checked = 0;
    for (const Path& page : pages_and_changelog()) {
        for (const std::string& flag : flags_in(text_of(page))) {
            ++checked;
            EXPECT_TRUE(known.contains(flag)) << page << ": " << flag;
        }
    }
    EXPECT_GT(checked, 50);
}

TEST_F(Manual, EveryFindingIdIsInTheCode) {
    std::string code;
    for (const auto& entry : std::filesystem::directory_iterator(source_path("user/diagnose")))
        code += text_of(entry.path());
    int checked = 0;
    const auto check = [&](const Path& page, const char* pattern) {
        for (const std::string& id : captures(text_of(page), pattern)) {
            ++checked;
            EXPECT_NE(code.find('"' + id + '"'), std::string::npos) << page << ": " << id;
        }
    };
    // In samples of output; in the tables of findings; in the prose that speaks of findings.
    for (const Path& page : pages()) check(page, R"(^ +\[([a-z-]+)\] )");
    check(source_path("docs/findings.md"), R"(^\| `([^`]+)` \|)");
    for (const char* page : {"README.md", "docs/symptoms.md", "docs/findings.md"})
        check(source_path(page), "`([a-z]+(?:-[a-z]+)+)`");
    EXPECT_GT(checked, 30);
}

TEST_F(Manual, ItHasAtMost22000Words) {
    std::size_t words = 0;
    for (const Path& page : pages()) words += split(text_of(page), " \t\n").size();
    EXPECT_LE(words, 22'000);
}

}  // namespace
}  // namespace systoll::test
