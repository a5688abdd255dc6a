#include "symbols/go/go_table.h"

#include <gtest/gtest.h>

#include <string>
#include <vector>

namespace systoll {
namespace {

using namespace std::string_literals;

template <typename T>
std::string bytes_of(std::initializer_list<T> values) {
    return {reinterpret_cast<const char*>(values.begin()), values.size() * sizeof(T)};
}

// main.f is at 0 to 300, with a frame of 200 bytes from 4 on. top is at 300 to 310.
std::string small_table(bool go_120) {
    const std::string names = "main.f\0top\0"s;
    const std::string steps = "\0\x02\x04\x90\x03\xa8\x02\0"s;
    const auto record = [&](std::uint32_t start, std::uint32_t name, std::uint32_t frame_steps,
                            std::uint32_t flags) {
        return bytes_of<std::uint32_t>({start, name, 0, 0, frame_steps, 0, 0, 0, 0}) +
               std::string(go_120 ? 4 : 0, '\0') + bytes_of({flags << 8});
    };
    const std::string first = record(0, 0, 1, 0);
    const auto second_at = static_cast<std::uint32_t>(24 + first.size());
    return bytes_of<std::uint32_t>({go_120 ? 0xfffffff1 : 0xfffffff0, 0x08010000}) +
           bytes_of<std::uint64_t>(
               {2, 0, 0, 72, 0, 0, 72 + names.size(), 72 + names.size() + steps.size()}) +
           names + steps + bytes_of<std::uint32_t>({0, 24, 300, second_at, 310, 0}) + first +
           record(300, 7, 0, 1);
}

TEST(GoTable, GivesNamesFramesAndFlagsInBothLayouts) {
    for (const bool go_120 : {false, true}) {
        const std::string bytes = small_table(go_120);
        const GoTable table = GoTable::parse(bytes).value();
        EXPECT_EQ(table.function_at(3).value().frame_bytes, 0);
        EXPECT_EQ(table.function_at(4).value().frame_bytes, 200);
        EXPECT_EQ(table.function_at(299).value().name, "main.f");
        EXPECT_FALSE(table.function_at(299).value().is_top_frame);
        EXPECT_EQ(table.function_at(300).value().name, "top");
        EXPECT_TRUE(table.function_at(300).value().is_top_frame);
        EXPECT_FALSE(table.function_at(310));
    }
}

// The copy has no spare room, so that the sanitizers see any read past its end.
void expect_names_within(const std::string& damaged) {
    const std::vector<char> bytes(damaged.begin(), damaged.end());
    const auto table = GoTable::parse({bytes.data(), bytes.size()});
    for (const std::uint64_t offset : {0UL, 4UL, 299UL, 300UL, 310UL, 0xfffffffeUL, ~0UL}) {
        const auto function = table ? table->function_at(offset) : std::nullopt;
        if (!function) continue;
        EXPECT_GE(function->name.data(), static_cast<const void*>(bytes.data()));
        EXPECT_LE(function->name.end(), static_cast<const void*>(bytes.data() + bytes.size()));
    }
}

TEST(GoTable, StaysWithinATableThatIsCutOrDamaged) {
    const std::string whole = small_table(true);
    for (std::size_t at = 0; at < whole.size(); at++) {
        expect_names_within(whole.substr(0, at));
        for (const char byte : "\x01\x7f\x80\xff") {
            for (const std::size_t run : {1, 4, 8})
                expect_names_within(std::string(whole).replace(at, run, run, byte));
        }
    }
}

}  // namespace
}  // namespace systoll
