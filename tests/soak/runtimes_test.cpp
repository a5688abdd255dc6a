// The profile in every language and version.
#include "../support/profiles.h"
#include "../support/requests.h"
#include "base/text.h"

namespace systoll::test {
namespace {

class EachRuntime : public testing::TestWithParam<TestRuntime> {};

TEST_P(EachRuntime, SplitExactly) {
    expect_splits(GetParam(), {.seconds = 10, .points = 5});
}

TEST_P(EachRuntime, SplitUnderTheBudgetInAContainer) {
    expect_splits(GetParam(), {10, 5, {"--budget", "1%"}, true});
}

INSTANTIATE_TEST_SUITE_P(Profile, EachRuntime, testing::ValuesIn(all_runtimes()),
                         testing::PrintToStringParamName());

std::vector<TestRuntime> runtimes_with(Argv TestRuntime::* program) {
    std::vector<TestRuntime> some = all_runtimes();
    std::erase_if(some, [&](const TestRuntime& runtime) { return (runtime.*program).empty(); });
    return some;
}

class Churning : public EachRuntime {};

TEST_P(Churning, GetsNoWrongName) {
    expect_no_wrong_names(GetParam(), 3);
}

INSTANTIATE_TEST_SUITE_P(Profile, Churning, testing::ValuesIn(runtimes_with(&TestRuntime::churn)),
                         testing::PrintToStringParamName());

class Services : public EachRuntime {};

TEST_P(Services, AreWholeAndNamed) {
    const Service service(GetParam().service);
    const Child load({"wrk", "-t1", "-c4", "-d600", "http://127.0.0.1:" + service.port()});
    sleep_for(kSecond);
    const Json report =
        systoll_json({"stat", "--budget", "1%", "-p", std::to_string(service.pid()), "-d", "10"});
    double samples = 0;
    double cut = 0;
    for (const Json& row : report.at("profile")) {
        samples += row.at("samples").get<double>();
        cut += row.at("cut") == true ? row.at("samples").get<double>() : 0;
    }
    std::cout << cut << " of " << samples << " were cut short or unnamed\n";
    EXPECT_LT(cut, 0.05 * samples);
    EXPECT_GT(time_under(report, "load_items", {"user"}), 0.1 * time_under(report, "", {"user"}));
}

INSTANTIATE_TEST_SUITE_P(Profile, Services, testing::ValuesIn(runtimes_with(&TestRuntime::service)),
                         testing::PrintToStringParamName());

TEST(PySpy, AgreesOnPythonsShares) {
    const Scratch scratch;
    Child program(usual_runtimes().at(2).split + Argv{"compute", "600"});
    program.read_line();
    const std::string pid = std::to_string(program.pid());
    Child peer({fetched_path("py-spy/bin/py-spy"), "record", "--nonblocking", "-r", "197", "-d",
                "10", "-f", "raw", "-o", scratch.path("raw"), "-p", pid});
    const Json report = systoll_json({"stat", "-p", pid, "-d", "10"});
    peer.wait();
    for (const char* frame : {"sixty (split.py:12)", "thirty (split.py:20)", "ten (split.py:28)"}) {
        double all = 0;
        double some = 0;
        for (const std::string& line : split(scratch.read("raw"), "\n")) {
            const double count = std::stod(line.substr(line.rfind(' ')));
            all += count;
            some += line.find(frame) != std::string::npos ? count : 0;
        }
        EXPECT_GT(some, 0);
        EXPECT_NEAR(time_under(report, frame, {"user"}) / time_under(report, "", {"user"}),
                    some / all, 0.05)
            << frame;
    }
}

}  // namespace
}  // namespace systoll::test
