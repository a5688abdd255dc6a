// The HTML, in a real browser.
#include <unistd.h>

#include "../support/page_cache.h"
#include "../support/tracing.h"
#include "../unit/service.h"
#include "base/calendar.h"
#include "history/writer.h"

namespace systoll::test {
namespace {

using testing::AllOf;

// Returns the page after a script of ours has clicked on it, and fails on any complaint or request.
std::string browse(const Scratch& scratch, const std::string& page) {
    write_file(scratch.path("page.html"), page + R"(<script>
        document.querySelector("th.text").click();
        const names = [...document.querySelector("tbody").rows].map(row => row.querySelector(".text").textContent);
        document.body.dataset.sorted = names.every((name, i) => i == 0 || names[i - 1].localeCompare(name) <= 0);
        document.body.dataset.requests = performance.getEntriesByType("resource").length;
        document.body.dataset.injected = document.images.length;
        for (const part of document.querySelectorAll("details")) part.open = true;
        document.body.dataset.width = innerWidth;
        document.body.dataset.sideways = [document.documentElement, ...document.querySelectorAll(".scroll")]
            .filter(box => box.scrollWidth > box.clientWidth).length;
    </script>)");
    const Argv sandbox = geteuid() == 0 ? Argv{"--no-sandbox"} : Argv{};
    const Outcome outcome = run_checked(
        Argv{"chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
             "--disable-background-networking", "--disable-component-update", "--disable-sync",
             "--enable-logging=stderr", "--user-data-dir=" + scratch.path("profile"),
             "--window-size=1280,900", "--dump-dom"} +
        sandbox + Argv{"file://" + scratch.path("page.html")});
    EXPECT_THAT(outcome.err, Not(HasSubstr("CONSOLE")));
    EXPECT_THAT(outcome.out,
                HasSubstr(R"(data-sorted="true" data-requests="0" data-injected="0")"));
    EXPECT_THAT(outcome.out, HasSubstr(R"(data-width="1280" data-sideways="0")"));
    return outcome.out;
}

TEST(Html, PagesLoadNothingSortAndKeepNamesAsText) {
    const Disk disk;
    const std::string name = "<img src=x>\"'&";
    const std::string recording = disk.path(name);
    run_checked(systoll({"record", "-o", recording, "-i", "50ms", "--", "sh", "-c",
                         R"(cat "$2" >/dev/null; "$0" paced 300 1000 5 "$1")", workload_path(),
                         name, disk.cold_file("<img src=y>", 1)}));
    EXPECT_THAT(browse(disk, run_checked(systoll({"report", "--html", recording})).out),
                AllOf(HasSubstr("<td class=\"text\">&lt;img src=x&gt;\"'&amp;</td>"),
                      HasSubstr("&lt;img src=y&gt;"), HasSubstr("kswapd CPU"),
                      HasSubstr("Calls by cost"), HasSubstr("density per octave")));
    EXPECT_THAT(browse(disk, run_checked(systoll({"compare", "--html", recording, recording})).out),
                AllOf(HasSubstr("too-few-runs"), HasSubstr("curve s1")));
}

// Ten hours, with a query for each row in the fifth.
void simulate_night(const std::string& folder) {
    constexpr std::uint64_t kEveningNs = 1'797'890'400 * kSecond;
    constexpr std::uint64_t kSampleNs = 5 * kMinute;
    RecordingHeader header;
    header.host.page_bytes = kPageBytes;
    HistoryWriter writer(folder, {.time_ns = 30 * kDay}, header);
    for (std::uint64_t ns = 0; ns < 10 * kHour; ns += kSampleNs) {
        Sample sample =
            service_sample({.round_trips = ns / kHour == 4 ? 20.0 : 1.0}, kSampleNs / kSecond);
        const RequestStep step{{.work = {.kind = kWorkComputing, .code = "<img src=z>"}},
                               9 * kMillisecond};
        sample.of<RequestSample>().data.value().endpoints.begin()->second.slowest = {
            {step.ns, {step}}};
        writer.add(sample, kEveningNs + ns + kSampleNs);
    }
}

TEST(Html, ANightGoesFromTheAnswerToFoldedTables) {
    const Scratch scratch("/var/tmp");
    simulate_night(scratch.path("night"));
    const std::string page =
        browse(scratch, run_checked(systoll({"report", "--html", scratch.path("night")})).out);
    std::size_t at = 0;
    for (const char* part :
         {" was active ", "The account", "Latency of app", "<h2>Flame graph", "<h2>Slow requests",
          "&lt;img src=z&gt;", "<details", "<summary>Syscalls"}) {
        at = page.find(part, at);
        ASSERT_NE(at, std::string::npos) << part;
    }
}

TEST(Html, NothingScrollsSidewaysInAHistoryOrWithEverySubject) {
    const Scratch scratch;
    for (const std::string name : {"history", "every-subject.gz", "services.gz"})
        browse(scratch,
               run_checked(systoll({"report", "--html",
                                    source_path("tests/fixtures/releases/8fbfbae/" + name)}))
                   .out);
}

}  // namespace
}  // namespace systoll::test
