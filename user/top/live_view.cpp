#include "top/live_view.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/error.h"

namespace systoll {
namespace {

sigset_t terminal_signals() {
    sigset_t set;
    sigemptyset(&set);
    for (const int signal : {SIGWINCH, SIGTSTP, SIGCONT}) sigaddset(&set, signal);
    return set;
}

}  // namespace

void LiveView::block_signals() {
    const sigset_t set = terminal_signals();
    pthread_sigmask(SIG_BLOCK, &set, nullptr);
}

LiveView::LiveView(const std::string& terminal_type, Host host, const View& view, Feed& feed,
                   Hooks hooks)
    : feed_(feed),
      hooks_(std::move(hooks)),
      browser_(std::move(host), view, hooks_.move != nullptr) {
    const sigset_t set = terminal_signals();
    signals_ = Fd(signalfd(-1, &set, SFD_CLOEXEC));
    if (!signals_) throw Error::system("cannot wait for signals");
    feed_.set_mode(browser_.mode());
    terminal_.emplace(terminal_type);
    thread_ = std::thread([this] { run(); });
}

LiveView::~LiveView() {
    stop_.writer.reset();
    if (thread_.joinable()) thread_.join();
}

bool LiveView::close() {
    stop_.writer.reset();
    if (thread_.joinable()) thread_.join();
    // With the view gone, Ctrl-Z has its usual meaning again.
    const sigset_t set = terminal_signals();
    pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    return quit_;
}

void LiveView::run() {
    try {
        do {
            terminal_->draw(browser_.draw(terminal_->canvas()));
        } while (wait_and_act());
    } catch (...) {
        failure_ = std::current_exception();
    }
    terminal_.reset();
    if (quit_ || failure_) hooks_.end();
}

bool LiveView::wait_and_act() {
    std::array<pollfd, 4> events{{{STDIN_FILENO, POLLIN, 0},
                                  {stop_.reader.get(), POLLIN, 0},
                                  {signals_.get(), POLLIN, 0},
                                  {feed_.fd(), POLLIN, 0}}};
    poll(events.data(), events.size(), -1);
    quit_ = (events[0].revents & (POLLHUP | POLLERR | POLLNVAL)) != 0;
    if (quit_ || events[1].revents != 0) return false;
    signalfd_siginfo signal{};
    if (events[2].revents != 0 && read(signals_.get(), &signal, sizeof(signal)) == sizeof(signal)) {
        if (signal.ssi_signo == SIGTSTP) Terminal::suspend();
        Terminal::refresh_size();
    }
    if (events[0].revents != 0) {
        for (const int key : Terminal::read_keys()) {
            if (!obey(key)) return false;
        }
    } else if (events[3].revents != 0) {
        browser_.show(feed_.take());
    }
    return true;
}

bool LiveView::obey(int key) {
    const Feed::Mode mode = browser_.mode();
    const bool paused = browser_.is_paused();
    const Browser::Request request = browser_.press(key);
    if (request.move && hooks_.move) browser_.pause();
    if (browser_.is_paused() != paused) {
        if (hooks_.pause) {
            hooks_.pause(!paused);
        } else {
            feed_.set_paused(!paused);
        }
    }
    if (request.move && hooks_.move) hooks_.move(*request.move);
    if (browser_.mode() != mode) feed_.set_mode(browser_.mode());
    if (request.zero) feed_.zero();
    quit_ = request.quit;
    return !quit_;
}

}  // namespace systoll
