// The only user of ncurses, and the owner of the terminal's state.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "top/screen.h"

struct screen;

namespace systoll {

class Terminal {
public:
    // The terminfo entry to use, if standard input and output are a terminal that can be drawn on.
    static std::optional<std::string> find_type();

    explicit Terminal(const std::string& type);
    Terminal(const Terminal&) = delete;
    Terminal& operator=(const Terminal&) = delete;
    ~Terminal();

    [[nodiscard]] Canvas canvas() const;
    void draw(const Screen& lines) const;
    // Those that have been pressed. Does not wait.
    static std::vector<int> read_keys();
    // After SIGWINCH or SIGCONT.
    static void refresh_size();
    // Gives the terminal back, and stops the process until it is continued.
    static void suspend();

private:
    screen* screen_;
    bool unicode_;
    bool colour_ = false;
};

}  // namespace systoll
