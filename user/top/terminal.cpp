#include "top/terminal.h"

#include <langinfo.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <clocale>
#include <csignal>
#include <cstdlib>

#include "base/error.h"
#include "base/text.h"
#include "top/browser.h"

// They define common words as macros, so they come last.
#define NCURSES_NOMACROS
#include <curses.h>
#include <term.h>
#undef lines
#undef columns

namespace systoll {
namespace {

struct Look {
    short foreground;
    short background;
    attr_t with_colour;
    attr_t without;
};

// In the order of Role.
constexpr std::array kLooks{
    Look{-1, -1, A_NORMAL, A_NORMAL},
    Look{COLOR_CYAN, -1, A_NORMAL, A_NORMAL},
    Look{-1, -1, A_BOLD, A_BOLD},
    Look{COLOR_BLACK, COLOR_GREEN, A_NORMAL, A_REVERSE},
    Look{COLOR_BLACK, COLOR_CYAN, A_NORMAL, A_REVERSE | A_BOLD},
    Look{COLOR_BLACK, COLOR_CYAN, A_NORMAL, A_REVERSE},
    Look{COLOR_CYAN, -1, A_BOLD, A_BOLD},
    Look{COLOR_YELLOW, -1, A_BOLD, A_BOLD},
    Look{COLOR_MAGENTA, -1, A_NORMAL, A_NORMAL},
    Look{COLOR_BLUE, -1, A_BOLD, A_NORMAL},
    Look{COLOR_GREEN, -1, A_NORMAL, A_NORMAL},
    Look{COLOR_RED, -1, A_NORMAL, A_NORMAL},
    Look{COLOR_YELLOW, -1, A_NORMAL, A_NORMAL},
    Look{-1, -1, A_NORMAL, A_NORMAL},
};

std::string environment(const char* name) {
    const char* value = secure_getenv(name);
    return value != nullptr ? value : "";
}

// A locale that says UTF-8 is often not installed on the far side of ssh.
bool choose_locale() {
    if (setlocale(LC_CTYPE, "") == nullptr) {
        const std::string asked =
            lowercase(environment("LC_ALL") + environment("LC_CTYPE") + environment("LANG"));
        if (asked.find("utf") != std::string::npos) (void)setlocale(LC_CTYPE, "C.UTF-8");
    }
    return std::string_view(nl_langinfo(CODESET)) == "UTF-8";
}

enum class Terminfo : std::uint8_t { kMissing, kDumb, kUsable };

Terminfo look_up(const std::string& type) {
    int status = 0;
    if (type.empty() || setupterm(type.c_str(), STDOUT_FILENO, &status) != OK)
        return Terminfo::kMissing;
    const bool can_move = tigetstr("cup") != nullptr;
    del_curterm(cur_term);
    return can_move ? Terminfo::kUsable : Terminfo::kDumb;
}

std::optional<int> wheel_key() {
    MEVENT event{};
    if (getmouse(&event) != OK) return std::nullopt;
    if ((event.bstate & BUTTON4_PRESSED) != 0) return kKeyUp;
    return (event.bstate & BUTTON5_PRESSED) != 0 ? std::optional<int>(kKeyDown) : std::nullopt;
}

std::optional<int> translate(int code) {
    switch (code) {
        case KEY_UP:
            return kKeyUp;
        case KEY_DOWN:
            return kKeyDown;
        case KEY_LEFT:
            return kKeyLeft;
        case KEY_RIGHT:
            return kKeyRight;
        case KEY_PPAGE:
            return kKeyPageUp;
        case KEY_NPAGE:
            return kKeyPageDown;
        case KEY_HOME:
            return kKeyHome;
        case KEY_END:
            return kKeyEnd;
        case KEY_BTAB:
            return kKeyBackTab;
        case KEY_ENTER:
        case '\r':
            return kKeyEnter;
        case KEY_BACKSPACE:
        case '\b':
            return kKeyBackspace;
        case KEY_F(1):
            return '?';
        case KEY_MOUSE:
            return wheel_key();
        default:
            return code < kKeyUp ? std::optional(code) : std::nullopt;
    }
}

}  // namespace

std::optional<std::string> Terminal::find_type() {
    if (isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0) return std::nullopt;
    // A terminal that is newer than the host's database nearly always imitates these.
    for (const std::string& type :
         {environment("TERM"), std::string("xterm"), std::string("vt100")}) {
        const Terminfo entry = look_up(type);
        if (entry != Terminfo::kMissing)
            return entry == Terminfo::kUsable ? std::optional(type) : std::nullopt;
    }
    return std::nullopt;
}

Terminal::Terminal(const std::string& type) : unicode_(choose_locale()) {
    screen_ = newterm(type.c_str(), stdout, stdin);
    if (screen_ == nullptr) throw Error("cannot set up the terminal " + type, "use --batch");
    (void)std::signal(SIGTSTP, SIG_DFL);  // in place of ncurses's handler; see suspend
    cbreak();
    noecho();
    nodelay(stdscr, true);
    keypad(stdscr, true);
    set_escdelay(25);
    typeahead(-1);
    curs_set(0);
    mousemask(BUTTON4_PRESSED | BUTTON5_PRESSED, nullptr);
    mouseinterval(0);
    colour_ = environment("NO_COLOR").empty() && has_colors() && start_color() == OK &&
              use_default_colors() == OK;
    for (std::size_t role = 1; colour_ && role < kLooks.size(); role++)
        init_pair(static_cast<short>(role), kLooks[role].foreground, kLooks[role].background);
}

Terminal::~Terminal() {
    endwin();
    delscreen(screen_);
}

Canvas Terminal::canvas() const {
    return {static_cast<std::size_t>(COLS), static_cast<std::size_t>(LINES), unicode_};
}

void Terminal::draw(const Screen& lines) const {
    werase(stdscr);
    int row = 0;
    for (const Line& line : lines) {
        wmove(stdscr, row++, 0);
        for (const StyledText& span : line.spans()) {
            const auto role = static_cast<short>(span.role);
            wattr_set(stdscr, colour_ ? kLooks.at(role).with_colour : kLooks.at(role).without,
                      colour_ ? role : short{0}, nullptr);
            waddstr(stdscr, span.text.c_str());
        }
    }
    wrefresh(stdscr);
}

std::vector<int> Terminal::read_keys() {
    std::vector<int> keys;
    for (int code = 0; keys.size() < 256 && (code = wgetch(stdscr)) != ERR;) {
        if (code == '\f') clearok(curscr, true);
        if (const std::optional<int> key = translate(code)) keys.push_back(*key);
    }
    return keys;
}

void Terminal::refresh_size() {
    winsize size{};
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0)
        resize_term(size.ws_row, size.ws_col);
    reset_prog_mode();
    clearok(curscr, true);
}

void Terminal::suspend() {
    endwin();
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    (void)raise(SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &stop, nullptr);
    pthread_sigmask(SIG_BLOCK, &stop, nullptr);
}

}  // namespace systoll
