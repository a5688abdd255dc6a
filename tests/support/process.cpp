#include "process.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace systoll::test {
namespace {

constexpr int kCannotExecute = 127;
constexpr int kSignalled = 128;

[[noreturn]] void execute(Argv argv) {
    std::vector<char*> pointers;
    for (std::string& argument : argv) pointers.push_back(argument.data());
    pointers.push_back(nullptr);
    execvp(pointers[0], pointers.data());
    std::perror(pointers[0]);
    _exit(kCannotExecute);
}

std::string tail_of(const std::string& text) {
    constexpr std::size_t kShown = 2000;
    return text.size() > kShown ? "..." + text.substr(text.size() - kShown) : text;
}

}  // namespace

Child::Child(const Argv& argv, const std::function<void()>& prepare) : command_(join(argv, " ")) {
    Pipe input;
    Pipe out;
    Pipe err;
    // Writing to a dead child must throw, not kill the caller.
    (void)std::signal(SIGPIPE, SIG_IGN);
    pid_ = fork();
    if (pid_ < 0) throw Error::system("cannot start " + command_);
    if (pid_ == 0) {
        setpgid(0, 0);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (const int number : {SIGPIPE, SIGINT, SIGQUIT}) (void)std::signal(number, SIG_DFL);
        dup2(input.reader.get(), STDIN_FILENO);
        dup2(out.writer.get(), STDOUT_FILENO);
        dup2(err.writer.get(), STDERR_FILENO);
        if (prepare) prepare();
        execute(argv);
    }
    // Both sides set the group, so that it exists whichever runs first.
    setpgid(pid_, pid_);
    pidfd_ = Fd(static_cast<int>(syscall(SYS_pidfd_open, pid_, 0)));
    input_ = std::move(input.writer);
    out_.fd = std::move(out.reader);
    err_.fd = std::move(err.reader);
}

Child::~Child() {
    if (status_) return;
    kill(-pid_, SIGKILL);
    kill(pid_, SIGKILL);
    reap();
}

const std::string& Child::text(Stream stream) const {
    return stream == Stream::kOut ? out_.text : err_.text;
}

void Child::write(std::string_view input) const {
    write_all(input_.get(), input, command_);
}

void Child::signal(int number) const {
    if (!status_) kill(pid_, number);
}

std::string Child::wait_for(Stream stream, std::string_view wanted, std::uint64_t timeout_ns) {
    const std::uint64_t deadline_ns = now_ns() + timeout_ns;
    Capture& source = capture(stream);
    for (;;) {
        const std::size_t found = source.text.find(wanted, source.consumed);
        if (found != std::string::npos) {
            const std::size_t start = std::exchange(source.consumed, found + wanted.size());
            return source.text.substr(start, found - start);
        }
        if (!source.fd) fail("ended without printing '" + printable(wanted) + "'");
        if (!pump(deadline_ns)) fail("did not print '" + printable(wanted) + "' in time");
    }
}

Outcome Child::wait(std::uint64_t timeout_ns) {
    const std::uint64_t deadline_ns = now_ns() + timeout_ns;
    while (!status_) {
        if (!pump(deadline_ns)) fail("did not exit in time");
    }
    // A descendant may keep the pipes open, so take only what is there.
    while (pump(0)) continue;
    return {status_.value_or(0), out_.text, err_.text};
}

bool Child::pump(std::uint64_t deadline_ns) {
    std::array<pollfd, 3> watched{
        {{out_.fd.get(), POLLIN, 0}, {err_.fd.get(), POLLIN, 0}, {pidfd_.get(), POLLIN, 0}}};
    const timespec left = time_until(deadline_ns);
    const int ready = ppoll(watched.data(), watched.size(), &left, nullptr);
    if (ready <= 0) return ready < 0 && errno == EINTR;

    const auto drain = [](Capture& source) {
        std::array<char, 65536> buffer{};
        const ssize_t size = read(source.fd.get(), buffer.data(), buffer.size());
        if (size > 0) {
            source.text.append(buffer.data(), static_cast<std::size_t>(size));
        } else {
            source.fd.reset();
        }
    };
    if (watched[0].revents != 0) drain(out_);
    if (watched[1].revents != 0) drain(err_);
    if (watched[2].revents != 0) reap();
    return true;
}

void Child::reap() {
    int status = 0;
    while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) continue;
    status_ = WIFSIGNALED(status) ? kSignalled + WTERMSIG(status) : WEXITSTATUS(status);
    pidfd_.reset();
}

void Child::fail(const std::string& what) const {
    throw Error("`" + command_ + "` " + what + "\nstdout: " + tail_of(out_.text) +
                "\nstderr: " + tail_of(err_.text));
}

Outcome run(const Argv& argv, std::uint64_t timeout_ns) {
    Child child(argv);
    child.close_input();
    return child.wait(timeout_ns);
}

Outcome run_checked(const Argv& argv, std::uint64_t timeout_ns) {
    Outcome outcome = run(argv, timeout_ns);
    if (outcome.status != 0) {
        throw Error("`" + join(argv, " ") + "` exited with " + std::to_string(outcome.status) +
                    "\nstderr: " + tail_of(outcome.err));
    }
    return outcome;
}

}  // namespace systoll::test
