#include "store/saved_crossing.h"

#include "../support/scratch.h"
#include "base/error.h"

namespace systoll {
namespace {

std::string crossing_read_from(const std::string& content) {
    const test::Scratch folder;
    test::write_file(folder.path("host.json"), content);
    try {
        return fmt::format("{}", saved_crossing_ns(folder.path("host.json")));
    } catch (const Error& error) {
        EXPECT_THAT(error.what(), testing::HasSubstr("host.json"));
        return error.with_remedy();
    }
}

TEST(SavedCrossing, ReadsAsPeopleSaveIt) {
    const std::string line = R"({"calibration":{"crossing_ns":420}})";
    const std::string pretty =
        "{\r\n\t\"calibration\": {\r\n\r\n\"crossing_ns\": 420\r\n}\r\n}\r\n";
    for (const std::string& content :
         {line, "\xef\xbb\xbf" + pretty, "\n" + line + "\n{\"calibration\":", pretty + pretty})
        EXPECT_EQ(crossing_read_from(content), "420") << content;
}

TEST(SavedCrossing, ARefusalGivesTheCauseAndThePlace) {
    for (const auto& [content, cause] : std::map<std::string, std::string>{
             {"{\n\n\"calibration\": {\n\"crossing_ns\": 420,\n  }\n}",
              "line 5, column 3.*unexpected '\\}'"},
             {R"({"calibration":{"crossing_ns":420)", "line 1, column 34.*end of input"},
             {"systoll: calibrating\n{}", "line 1, column 1"},
             {R"({"calibration":{"crossing_ns":1e999}})", "overflow.*1e999"},
             {R"({"calibration":{"crossing_ns":"420"}})", "crossing_ns is of type string"},
             {R"({"calibration":{"crossing_ns":-3}})", "crossing_ns is -3"},
             {R"({"calibration":[]})", "no key calibration.crossing_ns"},
             {std::string("\xff\xfe{\0}\0", 6), "UTF-16"},
             {"\x1f\x8b", "cut short"},
             {" \n", "empty"}})
        EXPECT_THAT(crossing_read_from(content), testing::ContainsRegex(cause));
}

}  // namespace
}  // namespace systoll
