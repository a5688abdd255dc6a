// The view's logic, with no terminal.
#include <gmock/gmock.h>

#include <random>

#include "base/text.h"
#include "service.h"
#include "subjects/cache/report.h"
#include "subjects/reclaim/report.h"
#include "top/browser.h"

namespace systoll {
namespace {

std::shared_ptr<const Frame> frame_of(const Sample& sample) {
    auto frame = std::make_shared<Frame>();
    frame->interval = make_interval(sample, {.filter = {}, .by_thread = true});
    return frame;
}

Sample busy_host() {
    Sample sample;
    for (std::uint32_t pid = 1; pid <= 60; pid++) {
        ProcessSample& process =
            add_process(sample, pid, pid % 2 == 0 ? "漢字漢字漢\x1b" : "plain", 1'000'000);
        process.cgroup =
            "/system.slice/docker-" + std::string(64, pid % 2 == 0 ? 'a' : 'b') + ".scope";
        process.rows[kRead] = timed_calls(pid, 500);
        process.usage[USAGE_RUNNABLE_NS] = pid * 20'000'000UL;
        process.rows[kRead].merge(timed_calls(1, 5'000'000'000, 4'000'000'000));
        process.rows[make_row_key(ROW_STALL, 0, kRead)] = timed_calls(1, 500);
        process.threads[{pid, 1}] = static_cast<const Activity&>(process);
    }
    sample.of<CacheSample>().data.emplace().files[{}].path = std::string(300, 'x');
    sample.of<ReclaimSample>().data.emplace();
    return sample;
}

TEST(Browser, AnyKeysAtAnySizeFillTheScreenExactly) {
    const std::array frames{frame_of(busy_host()), frame_of({})};
    const std::vector<int> keys{
        '1',        '2',     '3',          '4',        '5',          '6',       '7',
        '8',        'p',     'g',          'e',        't',          'r',       '<',
        '>',        '/',     '?',          'j',        0xe6,         kKeyEnter, kKeyEnter,
        kKeyEscape, kKeyEnd, kKeyPageDown, kKeyPageUp, kKeyBackspace};
    std::mt19937 random(1);
    Browser browser({}, {}, false);
    for (int step = 0; step < 1500; step++) {
        if (step % 20 == 19) browser.show(frames.at(random() % 5 / 4));
        browser.press(keys[random() % keys.size()]);
        const Canvas canvas{1 + random() % 160, 1 + random() % 40, random() % 2 == 0};
        const Screen screen = browser.draw(canvas);
        ASSERT_EQ(screen.size(), canvas.height);
        for (const Line& line : screen) {
            ASSERT_EQ(display_width(line.text()), canvas.width) << line.text();
            ASSERT_EQ(canvas.safe(line.text()), line.text());
        }
    }
}

// Rows that jumped about between frames could not be read.
TEST(Browser, EqualRowsKeepTheOrderOfTheirIds) {
    // The first eight bytes of the keys tell only the last of these from the others.
    const std::vector<std::string> ids{"100000001", "100000002", "100000003", "200000000"};
    Sample sample;
    for (const std::string& id : ids)
        add_process(sample, std::stoul(id), "twin", 1'000'000).rows[kRead] = timed_calls(5, 500);
    Browser browser({}, {}, false);
    const auto shown = [&] {
        std::vector<std::string> found;
        for (const Line& line : browser.draw({200, 40, false})) {
            if (line.text().find("twin") != std::string::npos && !line.text().starts_with("twin"))
                found.push_back(split(line.text(), " >").at(0));
        }
        return found;
    };
    browser.show(frame_of(sample));
    browser.press('g');
    EXPECT_EQ(shown(), ids);
    browser.press('r');
    EXPECT_THAT(shown(), testing::ElementsAreArray(ids.rbegin(), ids.rend()));
    browser.show(frame_of(sample));
    EXPECT_THAT(shown(), testing::ElementsAreArray(ids.rbegin(), ids.rend()));
}

std::string screen_of(Browser& browser) {
    std::string text;
    for (const Line& line : browser.draw({80, 24, false})) text += line.text() + '\n';
    return text;
}

TEST(Browser, EveryViewIsNamedAtEightyColumns) {
    Browser browser({}, {}, false);
    browser.show(frame_of(busy_host()));
    for (std::size_t i = 0; i < kTabs.size(); i++) {
        browser.press(static_cast<int>('1' + i));
        for (const Tab& tab : kTabs) EXPECT_THAT(screen_of(browser), testing::HasSubstr(tab.name));
    }
}

TEST(Browser, EnterGoesDownTheAccountAsFarAsTheCode) {
    Browser browser({}, {}, false);
    browser.show(frame_of(service_sample({}, 5)));
    const auto after = [&](const std::vector<int>& keys) {
        for (const int key : keys) browser.press(key);
        return screen_of(browser);
    };
    EXPECT_THAT(after({kKeyEnter}), testing::ContainsRegex(">own code .* held up in recvfrom"));
    EXPECT_THAT(after({kKeyEnter}), testing::ContainsRegex("CODE .* render"));
    EXPECT_THAT(after({kKeyEscape, 'j', kKeyEnter}),
                testing::ContainsRegex("OBJECT .*127.0.0.1:5000"));
    EXPECT_THAT(after({kKeyEnter}), testing::AllOf(testing::HasSubstr("code of"),
                                                   Not(testing::ContainsRegex("CODE .* render"))));
    EXPECT_THAT(after({kKeyEscape, kKeyEscape, 'g'}), testing::HasSubstr("SYSCALL"));
    EXPECT_THAT(after({'g'}), testing::HasSubstr("COMMAND"));
    for (const int view : {'2', '6'})
        EXPECT_THAT(after({view, kKeyEnter, kKeyEnter, kKeyEnter, kKeyEnter}),
                    testing::HasSubstr(" > code"))
            << view;
}

TEST(Browser, CgroupsAddUpTheirProcesses) {
    const std::shared_ptr<const Frame> frame = frame_of(busy_host());
    const Listing listing = list_rows(frame->interval, {kProgramsTab, kByCgroup});
    ASSERT_EQ(listing.rows.size(), 2);
    EXPECT_THAT(listing.rows[0].labels, testing::ElementsAre("30", "docker aaaaaaaaaaaa"));
    EXPECT_EQ(listing.rows[0].costs->calls(), 30 * 31 + 30);
    EXPECT_EQ(list_rows(frame->interval, listing.rows[0].inside.value()).rows.at(0).labels.at(0),
              "x30");
}

}  // namespace
}  // namespace systoll
