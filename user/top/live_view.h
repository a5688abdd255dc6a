// The interactive view, on a thread of its own.
#pragma once

#include <exception>
#include <functional>
#include <string>
#include <thread>

#include "base/fd.h"
#include "top/browser.h"
#include "top/feed.h"
#include "top/terminal.h"

namespace systoll {

class LiveView {
public:
    // These are called on the view's thread.
    struct Hooks {
        // The user has quit, the terminal has gone, or the view has failed.
        std::function<void()> end;
        // Only for a replay, which pauses by not sending Samples.
        std::function<void(const Browser::Move&)> move = nullptr;
        std::function<void(bool)> pause = nullptr;
    };

    // Call it before there is any other thread.
    static void block_signals();

    LiveView(const std::string& terminal_type, Host host, const View& view, Feed& feed,
             Hooks hooks);
    LiveView(const LiveView&) = delete;
    LiveView& operator=(const LiveView&) = delete;
    ~LiveView();

    // Gives the terminal back, and throws whatever ended the view. Returns whether the user quit.
    bool close();

private:
    void run();
    // These return false to end the view.
    bool wait_and_act();
    bool obey(int key);

    Feed& feed_;
    Hooks hooks_;
    Browser browser_;
    std::optional<Terminal> terminal_;
    Fd signals_;
    Pipe stop_;
    bool quit_ = false;
    std::exception_ptr failure_;
    std::thread thread_;
};

}  // namespace systoll
