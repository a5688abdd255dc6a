// Looking things up in systoll's reports. What is absent throws, which fails the test.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace systoll::test {

using Json = nlohmann::json;
using testing::HasSubstr;
using testing::Not;

// One object for each line, as `-i` prints them.
std::vector<Json> parse_lines(const std::string& text);

// A scope is anything that has "syscalls": a report, a process or a thread.
Json row_of(const Json& scope, const std::string& syscall);
// Zero if there is no such row.
std::uint64_t calls_of(const Json& scope, const std::string& syscall);
std::uint64_t calls_of(const std::vector<Json>& scopes, const std::string& syscall);
std::vector<std::string> syscall_names(const Json& scope);

std::vector<std::string> finding_ids(const Json& report);
// The text of the first with that id, or "".
std::string finding(const Json& report, const std::string& id);

// The items of an array that have all the given fields, and the only such item.
std::vector<Json> all_with(const Json& items, const Json& fields);
Json one_with(const Json& items, const Json& fields);
Json process_of(const Json& report, std::uint64_t pid);
Json object_of(const Json& report, const std::string& name);

// Whether the object has all the given fields: EXPECT_TRUE(has(row, {{"calls", 3}})).
testing::AssertionResult has(const Json& object, const Json& fields);
// Whether the value is a number from `low` to `high`.
testing::AssertionResult between(const Json& value, double low, double high);
// Whether nothing was lost, and the report has exactly that many calls of the syscall.
testing::AssertionResult counted(const Json& report, const std::string& syscall,
                                 std::uint64_t calls);

// The words of the first line of a text report that has `word`, without thousands separators.
std::vector<std::string> text_row(const std::string& text, const std::string& word);
// Whether the text is valid UTF-8 without control characters, and at most 80 columns wide.
testing::AssertionResult fits_terminal(const std::string& text);

}  // namespace systoll::test
