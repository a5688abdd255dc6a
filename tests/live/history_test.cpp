// record --history, and the commands that read one.
#include <csignal>

#include "../support/scratch.h"
#include "../support/tmux.h"
#include "../support/tracing.h"
#include "../unit/storm.h"
#include "history/writer.h"

namespace systoll::test {
namespace {

namespace fs = std::filesystem;

class History : public testing::Test {
protected:
    [[nodiscard]] Argv recorder(const Workload& workload) const {
        return systoll({"record", "--history", folder_, "-i", "50ms"}) + workload.as_target();
    }

    void wait_for_calls(std::uint64_t calls) const {
        for (const std::uint64_t end_ns = now_ns() + kPatience; now_ns() < end_ns;
             sleep_for(20 * kMillisecond)) {
            const Outcome report = run(systoll({"report", folder_, "--json"}));
            if (report.status == 0 && calls_of(Json::parse(report.out), "getppid") >= calls) return;
        }
        FAIL() << "the history never had " << calls << " calls";
    }

    // From 02:50 to 03:10 UTC on 2026-12-23 and 24, with a storm at 03:00:20 on the second.
    void simulate() const {
        constexpr std::uint64_t kThreeNs = 1'798'081'200 * kSecond;
        RecordingHeader header;
        header.host.page_bytes = kPageBytes;
        for (const std::uint64_t three_ns : {kThreeNs - kDay, kThreeNs}) {
            HistoryWriter writer(folder_, {.time_ns = 7 * kDay}, header);
            for (std::uint64_t end_ns = three_ns - 599 * kSecond;
                 end_ns <= three_ns + 600 * kSecond; end_ns += kSecond) {
                Sample sample;
                add_process(sample, 5, "ticker", 1'000'000).rows[kGetppid] = timed_calls(100, 300);
                sample.duration_ns = kSecond;
                sample.calibration.crossing_ns = kCrossingNs;
                if (end_ns > kThreeNs + 20 * kSecond && end_ns <= kThreeNs + 40 * kSecond)
                    add_sync_storm(sample);
                writer.add(sample, end_ns);
            }
        }
    }

    static Argv in_utc(const Argv& arguments) { return Argv{"env", "TZ=UTC"} + systoll(arguments); }

    Scratch scratch_{"/var/tmp"};
    std::string folder_ = scratch_.path("history");
};

TEST_F(History, GoesOnAfterAKillAndHasOneWriter) {
    Workload workload({"rounds", "1000"});
    for (const std::uint64_t calls : {1000, 2000}) {
        Child record(recorder(workload) + Argv{"--budget", "off"});
        record.wait_for(Stream::kErr, "tracing");
        workload.round();
        wait_for_calls(calls);
        const Outcome second = run(recorder(workload));
        EXPECT_EQ(second.status, 1);
        EXPECT_THAT(second.err,
                    HasSubstr("another systoll (process " + std::to_string(record.pid())));
        record.signal(SIGKILL);
        record.wait();
    }
    const Json report = systoll_json({"report", folder_, "--last", "10m"});
    EXPECT_TRUE(counted(report, "getppid", 2000));
    EXPECT_EQ(one_with(report.at("span").at("gaps"), Json::object()).at("cause"), "not recording");
    EXPECT_EQ(fs::status(folder_).permissions(), fs::perms::owner_all);
    for (const auto& file : fs::directory_iterator(folder_))
        EXPECT_EQ(file.status().permissions(), fs::perms::owner_read | fs::perms::owner_write);
    EXPECT_EQ(
        run_checked(
            {"sh", "-c",
             "zstdcat " + folder_ +
                 R"(/*-raw-* | jq -s '[.[].tasks[]?.rows[]? | select(.name == "getppid") | .sums[0]] | add')"})
            .out,
        "2000\n");
}

TEST_F(History, RecordAndServeKeepOneUnderTheBudget) {
    for (const Argv& command : {Argv{"record"}, Argv{"serve", "--listen", "127.0.0.1:0"}}) {
        fs::remove_all(folder_);
        const Workload workload({"rounds", "1"});
        run_checked(systoll(command + Argv{"--history", folder_, "--keep", "10M", "-d", "300ms"} +
                            workload.as_target()));
        EXPECT_THAT(run_checked(systoll({"report", folder_})).out, HasSubstr("the 1% budget"));
    }
}

TEST_F(History, ReportNamesWhatHappenedAtThatTime) {
    simulate();
    const std::string text =
        run_checked(in_utc({"report", folder_, "--from", "03:00", "--to", "03:01"})).out;
    EXPECT_THAT(text,
                testing::StartsWith("2026-12-24 03:00:00 to 03:01:00 UTC, at a resolution of 1s."));
    EXPECT_THAT(text, testing::AllOf(HasSubstr("8,000 syscalls"), HasSubstr("[sync-bound]"),
                                     HasSubstr(kStormFile)));
    EXPECT_TRUE(fits_terminal(text));
    const Json all = systoll_json({"report", folder_});
    EXPECT_EQ(calls_of(all, "getppid"), 240'000);
    EXPECT_EQ(all.at("span").at("new_findings").at(0).at("object"), kStormFile);
    const Json unit =
        systoll_json({"report", folder_, "--unit", "ledger", "--from", "03:00Z", "--to", "03:01Z"});
    EXPECT_THAT(syscall_names(unit), testing::ElementsAre("fdatasync"));
    EXPECT_EQ(unit.at("findings").at(0).at("unit"), "ledger.service");
    EXPECT_EQ(
        parse_lines(
            run_checked(in_utc({"report", folder_, "--last", "10m", "-i", "1m", "--json"})).out)
            .size(),
        10);
    EXPECT_THAT(run_checked(in_utc({"report", folder_, "--last", "20m", "--html", "-o", "-"})).out,
                testing::AllOf(HasSubstr("The account"), HasSubstr(">03:05<")));
    EXPECT_THAT(run(in_utc({"report", folder_, "--from", "12:00", "--to", "13:00"})).err,
                HasSubstr("gap (not recording)"));
}

TEST_F(History, CompareSaysWhatDiffersFromYesterday) {
    simulate();
    const std::string text =
        run_checked(in_utc({"compare", folder_, "--from", "03:00", "--to", "03:02"})).out;
    EXPECT_THAT(
        text,
        testing::AllOf(HasSubstr("A: 2026-12-23 03:00:00 to 03:02:00 UTC"),
                       HasSubstr("Differs: [sync-bound] ledger in ledger.service. A: not found.")));
    EXPECT_TRUE(Json::parse(run_checked(in_utc({"compare", folder_, "--last", "4m", "--against",
                                                "02:52", "--json"}))
                                .out)
                    .at("changes")
                    .empty());
}

TEST_F(History, TopJumpsToATimeAndToAFinding) {
    simulate();
    const Tmux terminal;
    terminal.enter(in_utc({"top", "--replay", folder_}));
    terminal.wait_for("12-23 02:5");
    terminal.press({"n"});
    EXPECT_THAT(terminal.wait_for("[sync-bound]"), HasSubstr("12-24 03:00:30 UTC"));
    terminal.press({"n"});
    terminal.wait_for("no finding is new after this");
    terminal.press({"@", "03:07:10", "Enter"});
    terminal.wait_for("12-24 03:07:11 UTC");
    terminal.press({"["});
    terminal.wait_for("12-24 03:07:10 UTC");
}

}  // namespace
}  // namespace systoll::test
