// The state of the view: where the user is, and what the keys do. It knows no terminal.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/host.h"
#include "top/alarm.h"
#include "top/feed.h"
#include "top/listing.h"
#include "top/screen.h"

namespace systoll {

// Any other key is its byte.
enum Key : int {
    kKeyTab = '\t',
    kKeyEnter = '\n',
    kKeyEscape = 27,
    kKeyBackspace = 127,
    kKeyUp = 256,
    kKeyDown,
    kKeyLeft,
    kKeyRight,
    kKeyPageUp,
    kKeyPageDown,
    kKeyHome,
    kKeyEnd,
    kKeyBackTab,
};

class Browser {
public:
    // Within a replay.
    struct Move {
        int steps = 0;
        int findings = 0;
        std::string time = {};  // as it was typed
    };
    // What a key asks of whoever owns the Browser.
    struct Request {
        bool quit = false;
        bool zero = false;
        std::optional<Move> move = {};
    };

    Browser(Host host, const View& view, bool replaying);

    void show(std::shared_ptr<const Frame> frame);
    Request press(int key);
    Screen draw(const Canvas& canvas);

    [[nodiscard]] Feed::Mode mode() const { return {cumulative_, level().place.needs_threads()}; }
    [[nodiscard]] bool is_paused() const { return paused_; }
    void pause() { paused_ = true; }

private:
    struct Level {
        Place place;
        std::string title = {};  // NOLINT(readability-redundant-member-init)
        std::string sort = {};   // NOLINT(readability-redundant-member-init): a heading
        bool reversed = false;
        std::string filter = {};  // NOLINT(readability-redundant-member-init)
        // Until the user moves it, the selection stays at the top, whichever row that is.
        std::optional<std::string> selected = std::nullopt;
        std::size_t cursor = 0;
        std::size_t scroll = 0;
    };

    Level& level() { return paths_.at(tab_).back(); }
    [[nodiscard]] const Level& level() const { return paths_.at(tab_).back(); }
    [[nodiscard]] std::size_t sort_field() const;
    [[nodiscard]] bool is_descending() const;
    // Until the user chooses an order, the programs that have findings come first.
    [[nodiscard]] bool puts_trouble_first() const {
        return level().sort.empty() && !level().reversed;
    }
    void relist();
    void reorder();
    void follow_selection();

    bool move(int key);
    bool navigate(int key);
    void edit_filter(int key);
    Request edit_time(int key);
    bool go_down();
    bool show_evidence();
    bool show_for_selection(std::size_t tab);
    [[nodiscard]] std::string title_of(const Row& row) const;
    void regroup(std::size_t group);
    void shift_sort(int by);

    [[nodiscard]] std::string state() const;
    [[nodiscard]] Line tabs_line(const Canvas& canvas) const;
    [[nodiscard]] Line place_line(const Canvas& canvas) const;
    [[nodiscard]] Line keys_line(const Canvas& canvas) const;
    Screen body(const Canvas& canvas);
    Screen table(const Canvas& canvas);

    Host host_;
    bool replaying_;
    std::shared_ptr<const Frame> frame_;
    Alarm alarm_;
    std::vector<std::vector<Level>> paths_;  // for each tab
    std::size_t tab_ = 0;
    Listing listing_;
    std::vector<const Row*> rows_;  // filtered and sorted
    std::size_t page_ = 10;         // lines of the body
    std::optional<std::size_t> help_scroll_;
    std::optional<std::string> typed_time_;
    bool editing_ = false;
    bool paused_ = false;
    bool cumulative_ = false;
};

}  // namespace systoll
