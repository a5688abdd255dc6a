// A real terminal for a test or a benchmark: a private tmux server with one shell in it.
#pragma once

#include <functional>
#include <string>

#include "process.h"

namespace systoll::test {

class Tmux {
public:
    explicit Tmux(int width = 80, int height = 24);
    Tmux(const Tmux&) = delete;
    Tmux& operator=(const Tmux&) = delete;
    ~Tmux();

    // Types a line at the shell.
    void enter(const std::string& line) const;
    void enter(const Argv& command) const;
    // Keys as tmux names them.
    void press(const Argv& keys) const { tmux(Argv{"send-keys"} + keys); }
    void resize(int width, int height) const;
    // Closes the terminal.
    void hang_up() const { tmux({"kill-server"}); }

    [[nodiscard]] std::string screen(bool with_attributes = false) const;
    // One of tmux's formats, such as "alternate_on".
    [[nodiscard]] std::string property(const std::string& name) const;
    // These return the screen, and throw with it if it never gets there.
    std::string wait_until(const std::function<bool(const std::string&)>& condition) const;
    std::string wait_for(const std::string& text) const;

private:
    std::string tmux(const Argv& arguments) const;

    std::string socket_;
};

// The first line that has the text, or "".
std::string line_with(const std::string& screen, const std::string& text);

}  // namespace systoll::test
