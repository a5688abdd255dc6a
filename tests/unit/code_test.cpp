// The account's last level, and what names its frames.
#include "account/code.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/error.h"
#include "random_samples.h"
#include "symbols/python/line_table.h"
#include "symbols/runtime.h"

namespace systoll {
namespace {

StackRef stack_of(std::initializer_list<std::pair<std::string, Layer>> functions) {
    std::vector<FrameRef> frames;
    for (const auto& [function, layer] : functions) frames.push_back(make_frame({function, layer}));
    return make_stack(std::move(frames));
}

std::vector<std::string> labels_of(const std::vector<CodeLeaf>& leaves) {
    std::vector<const CodeLeaf*> all;
    all.reserve(leaves.size());
    for (const CodeLeaf& leaf : leaves) all.push_back(&leaf);
    std::vector<std::string> labels;
    for (const CodeRow& row : rows_of_code(all)) labels.push_back(row.label);
    return labels;
}

TEST(Code, IsTheProgramsOwnAndHasACallerOnlyWhereThatTellsItApart) {
    using enum Layer;
    const ProgramRow program;
    const auto leaf = [&](const char* caller, const char* function, std::uint64_t ns) {
        return CodeLeaf{.program = &program,
                        .stack = stack_of({{"_start", kStub},
                                           {caller, kProgram},
                                           {"retry", kProgram},
                                           {function, kProgram},
                                           {"loads", kService},
                                           {"memcpy", kCLibrary}}),
                        .ns = ns};
    };
    EXPECT_THAT(labels_of({leaf("buy", "parse", 600), leaf("sell", "parse", 300),
                           leaf("buy", "log", 99), leaf("sell", "log", 1)}),
                testing::ElementsAre("parse < buy", "parse < sell", "log"));
}

TEST(Code, DeepWithinALibraryHasTheCallThatEnteredIt) {
    using enum Layer;
    const ProgramRow program;
    for (const std::string library : {"example.org/wire.", "org.example.wire.", "wire::"}) {
        const CodeLeaf leaf{.program = &program,
                            .stack = stack_of({{"merge", kProgram},
                                               {library + "size", kProgram},
                                               {library + "walk", kProgram},
                                               {library + "field", kProgram},
                                               {library + "tag", kProgram}}),
                            .ns = 1};
        EXPECT_EQ(rows_of_code({&leaf}).at(0).in_context,
                  fmt::format("{0}tag < {0}field < ... < {0}size < merge", library));
    }
}

TEST(Code, AddsUpToTheAccountHoweverFewStacksAreKept) {
    for (unsigned seed = 0; seed < 20; seed++) {
        RandomSamples samples(seed);
        Sample total;
        for (int i = 0; i < 5; i++) total.extend(samples.next());
        bound_profiles(total, seed % 5);
        const Interval interval = make_interval(total, {});
        for (const ProgramRow& program : interval.programs) {
            std::map<Branch, double> times_ns;
            for (const CodeLeaf& leaf : interval.of<CodeLeaves>()->leaves)
                times_ns[leaf.branch] += leaf.program == &program ? real(leaf.ns) : 0;
            times_ns[Branch::kKernel] -= program.account->ns_in(Branch::kCrossing);
            for (const auto& [branch, ns] : times_ns)
                EXPECT_NEAR(ns, program.account->ns_in(branch), 20) << seed;
        }
    }
}

TEST(Code, KeepsItsTimeAndItsHeaviestStacksWhenBounded) {
    Profile profile;
    for (std::uint64_t i = 1; i <= 1000; i++)
        add_time(profile, {.stack = stack_of({{std::to_string(i), Layer::kProgram},
                                              {i % 2 == 0 ? "hot" : "cold" + std::to_string(i),
                                               Layer::kProgram}}),
                           .ns = i});
    bound_profiles({&profile}, 10);
    EXPECT_LE(profile.size(), 16);
    std::map<std::string, std::uint64_t> times_ns;
    std::uint64_t all_ns = 0;
    for (const auto& [key, time] : profile) {
        times_ns[time.stack->frames.back()->function] += time.ns;
        all_ns += time.ns;
    }
    EXPECT_EQ(all_ns, 500500);
    EXPECT_EQ(times_ns["hot"], 250500);
    EXPECT_EQ(times_ns["cold999"], 999);
}

// The tables are those of one function, whose lines are 1, 2 and 202, as each version compiles it.
TEST(PythonLines, FollowEachEncoding) {
    using namespace std::string_view_literals;
    EXPECT_EQ(python_line_at("\x00\x01\x04\x7f\x00\x49"sv, 9, 1, 2), 2);
    EXPECT_EQ(python_line_at("\x00\x01\x04\x7f\x00\x49"sv, 9, 1, 4), 202);
    EXPECT_EQ(python_line_at("\x04\x01\x00\x7f\x04\x49"sv, 10, 1, 2), 2);
    EXPECT_EQ(python_line_at("\x04\x01\x00\x7f\x04\x49"sv, 10, 1, 4), 202);
    const std::string_view table = "\x80\x00\xd8\x08\x09\x80\x41\xf0\x50\x06\x00\x0c\x0d\x80\x48"sv;
    EXPECT_EQ(python_line_at(table, 11, 1, 2), 2);
    EXPECT_EQ(python_line_at(table, 11, 1, 6), 202);
    EXPECT_EQ(python_line_at(table, 11, 1, 600), 0);
}

TEST(Runtimes, OfAnUnknownVersionAreRefusedByName) {
    struct Version final : ProcessMemory {
        [[nodiscard]] std::string read(std::uint64_t /*address*/,
                                       std::size_t /*size*/) const override {
            return {"\xf0\x00\x63\x03", 4};
        }
    };
    EXPECT_THAT([] { kPython.open({{"Py_Version", {}}}, Version()); },
                testing::ThrowsMessage<Error>(testing::HasSubstr("Python 3.99")));
}

}  // namespace
}  // namespace systoll
