// The headers that take most of a test's compile time.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "../../tools/precompiled.h"

namespace systoll::test {

// Never called. The templates that it uses are compiled once, with this header, and not for each
// test file, where they would be two thirds of the work.
inline void use_common_templates(nlohmann::json& json, std::vector<std::string>& words) {
    const std::string text = json.dump();
    const nlohmann::json fixed = nlohmann::json::parse(text);
    json = nlohmann::json::parse(json.dump());
    json = {{"a", 1}, {text, text}, {"b", 1.0}, {"c", true}, {"d", words.size()}, {"e", words}};
    EXPECT_EQ(json["a"], fixed["a"]);
    EXPECT_EQ(json, 1);
    EXPECT_EQ(json, text);
    EXPECT_EQ(json, true);
    EXPECT_EQ(json, words.size());
    EXPECT_GT(json, 1);
    EXPECT_GE(json, fixed);
    EXPECT_LT(json.get<double>(), 1.0);
    EXPECT_EQ(json.get<std::uint64_t>(), words.size());
    EXPECT_THAT(json.get<std::string>(), testing::HasSubstr(""));
    EXPECT_THAT(text, testing::Not(testing::HasSubstr(text)));
    EXPECT_THAT(words, testing::ElementsAre(""));
    const std::vector<std::string> more{text};
    words.insert(words.end(), more.begin(), more.end());
}

}  // namespace systoll::test
