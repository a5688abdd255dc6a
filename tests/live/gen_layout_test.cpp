// Where `gen mmap` puts its region, which decides what each step costs.
#include <unistd.h>

#include <regex>

#include "../support/tracing.h"

namespace systoll::test {
namespace {

// The numbers that the pattern's groups catch in its last match, or none.
std::vector<std::uint64_t> numbers_in(const std::string& text, const std::string& pattern) {
    const std::regex regex(pattern);
    std::vector<std::uint64_t> numbers;
    for (std::sregex_iterator match(text.begin(), text.end(), regex), end; match != end; ++match) {
        numbers.clear();
        for (std::size_t group = 1; group < match->size(); group++)
            numbers.push_back(std::stoull(match->str(group), nullptr, 0));
    }
    return numbers;
}

TEST(GenLayout, EachPlaceStartsAPageTableAndIsFencedOnBothSides) {
    const auto page = static_cast<std::uint64_t>(getpagesize());
    const std::uint64_t pages_in_table = page / sizeof(std::uint64_t);
    for (const std::uint64_t pages : {std::uint64_t{16}, pages_in_table, pages_in_table + 1}) {
        const std::string calls =
            run_checked(Argv{"strace", "-f", "-e", "trace=mmap,mremap"} +
                        systoll({"gen", "mmap", "--step=mremap", "--ops=1", "--no-trace", "--pages",
                                 std::to_string(pages)}))
                .err;
        SCOPED_TRACE(calls);
        const auto places = numbers_in(calls, R"(mremap\((0x\w+), .*FIXED, (0x\w+))");
        const auto fence = numbers_in(calls, R"(mmap\(NULL, (\d+), PROT_NONE, .* = (0x\w+))");
        ASSERT_EQ(places.size(), 2U);
        ASSERT_EQ(fence.size(), 2U);
        for (const std::uint64_t place : places) EXPECT_EQ(place % (pages_in_table * page), 0U);
        EXPECT_LT(fence[1], places[0]);
        EXPECT_LT(places[0] + pages * page, places[1]);
        EXPECT_LT(places[1] + pages * page, fence[1] + fence[0]);
    }
}

}  // namespace
}  // namespace systoll::test
