#include "base/text.h"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <random>

#include "base/json_writer.h"
#include "base/word_lists.h"

namespace systoll {
namespace {

TEST(Text, ControlsAndBrokenSequencesAreEscaped) {
    EXPECT_EQ(printable("a\x1b[2J\n"), "a\\x1b[2J\\x0a");
    EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");
    EXPECT_EQ(printable("caf\xc3"), "caf\\xc3");
    EXPECT_EQ(printable("\xc0\xaf\xed\xa0\x80"), "\\xc0\\xaf\\xed\\xa0\\x80");
    EXPECT_EQ(printable("日本 é"), "日本 é");
}

TEST(Text, WideCharactersAreMeasuredAndNeverSplit) {
    EXPECT_EQ(display_width("日本a"), 5U);
    EXPECT_EQ(clip("日本語", 4), "日~");
    EXPECT_EQ(pad_right("日", 4), "日  ");
}

TEST(Text, WrapsAtSpacesAndIndents) {
    EXPECT_EQ(wrap("one two three four", 9, 2), "one two\n  three\n  four\n");
}

TEST(Text, FieldNeedsTheWholeKey) {
    EXPECT_EQ(field_of("flags2: no\nflags\t: a b\n", "flags"), "a b");
    EXPECT_EQ(field_of("x 1\n", "y"), std::nullopt);
}

TEST(JsonWriter, AnyBytesMakeValidJsonAndInertText) {
    std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): repeatable
    for (int round = 0; round < 2000; round++) {
        std::string bytes(random() % 16, '\0');
        for (char& byte : bytes) byte = static_cast<char>(random());
        JsonWriter json;
        json.object([&] { json.field("name", bytes); });
        const std::string text = json.finish();
        EXPECT_EQ(nlohmann::json::parse(text)["name"], valid_utf8(bytes));
        EXPECT_EQ(text.find_first_of("\n\x1b<"), text.size() - 1);
        EXPECT_EQ(printable(printable(bytes)), printable(bytes));
    }
}

TEST(JsonWriter, NumbersKeepTheirKind) {
    JsonWriter json;
    json.array([&] {
        json.value(UINT64_MAX);
        json.value(3e12);
        json.value(1.23456);
        json.value(std::optional<double>());
        json.array([] {});
        json.value(-1);
    });
    EXPECT_EQ(json.finish(), "[18446744073709551615,3000000000000,1.235,null,[],-1]\n");
}

TEST(WordLists, AStarMatchesAnythingAtItsEnd) {
    for (const char* list : {"a.take", "x a.*", "*.take x", "*.t*"})
        EXPECT_TRUE(is_in(list, "a.take")) << list;
    EXPECT_FALSE(is_in("take *.tak a.take.* .*", "a.take"));
}

}  // namespace
}  // namespace systoll
