#include "tmux.h"

#include <unistd.h>

#include <filesystem>

#include "base/error.h"
#include "base/text.h"

namespace systoll::test {

Tmux::Tmux(int width, int height)
    : socket_(std::filesystem::temp_directory_path() /
              ("systoll-tmux-" + std::to_string(getpid()) + '-' + std::to_string(now_ns()))) {
    tmux({"new-session", "-d", "-x", std::to_string(width), "-y", std::to_string(height),
          "env -u NO_COLOR LC_ALL=C.UTF-8 HISTFILE= PS1='ready$ ' bash --norc --noediting", ";",
          "set", "status", "off"});
    resize(width, height);
    wait_for("ready$");
}

Tmux::~Tmux() {
    try {
        run({"tmux", "-S", socket_, "kill-server"});
    } catch (const std::exception& error) {
        notify(error.what());
    }
    unlink(socket_.c_str());
}

void Tmux::enter(const std::string& line) const {
    press({"-l", line});
    press({"Enter"});
}

void Tmux::enter(const Argv& command) const {
    enter('\'' + join(command, "' '") + '\'');
}

void Tmux::resize(int width, int height) const {
    tmux({"resize-window", "-x", std::to_string(width), "-y", std::to_string(height)});
}

std::string Tmux::screen(bool with_attributes) const {
    return tmux({"capture-pane", with_attributes ? "-pe" : "-p"});
}

std::string Tmux::property(const std::string& name) const {
    return std::string(trim(tmux({"display-message", "-p", "#{" + name + '}'})));
}

std::string Tmux::wait_until(const std::function<bool(const std::string&)>& condition) const {
    for (const std::uint64_t deadline_ns = now_ns() + 30 * kSecond;; sleep_for(20 * kMillisecond)) {
        std::string now = screen();
        if (condition(now)) return now;
        if (now_ns() > deadline_ns) throw Error("the screen stayed like this:\n" + now);
    }
}

std::string Tmux::wait_for(const std::string& text) const {
    return wait_until([&](const std::string& now) { return now.find(text) != std::string::npos; });
}

std::string Tmux::tmux(const Argv& arguments) const {
    return run_checked(Argv{"tmux", "-u", "-f", "/dev/null", "-S", socket_} + arguments).out;
}

std::string line_with(const std::string& screen, const std::string& text) {
    for (const std::string& line : split(screen, "\n")) {
        if (line.find(text) != std::string::npos) return line;
    }
    return {};
}

}  // namespace systoll::test
