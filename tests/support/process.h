// Child processes for tests and benchmarks. Failures and time-outs throw an Error that quotes the
// command and what it printed.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/fd.h"

namespace systoll::test {

using Argv = std::vector<std::string>;

inline Argv operator+(Argv front, const Argv& back) {
    front.insert(front.end(), back.begin(), back.end());
    return front;
}

// Only a hang should reach this, even under emulation.
constexpr std::uint64_t kPatience = 120 * kSecond;

// Whether the condition comes to hold within that time.
template <typename Condition>
bool eventually(const Condition& condition) {
    for (const std::uint64_t deadline_ns = now_ns() + kPatience; now_ns() < deadline_ns;
         sleep_for(10 * kMillisecond)) {
        if (condition()) return true;
    }
    return false;
}

enum class Stream : std::uint8_t { kOut, kErr };

struct Outcome {
    int status = 0;  // As in the shell: 128 + N after signal N.
    std::string out;
    std::string err;
};

// A process whose three standard streams are pipes. Its output is drained only while one of the
// waiting methods runs. It leads a process group, which the destructor kills if it still runs.
class Child {
public:
    // `prepare` runs in the child, just before exec.
    explicit Child(const Argv& argv, const std::function<void()>& prepare = {});
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;
    ~Child();

    [[nodiscard]] pid_t pid() const { return pid_; }
    // All that has been drained so far.
    [[nodiscard]] const std::string& text(Stream stream) const;

    void write(std::string_view input) const;
    void close_input() { input_.reset(); }
    // Goes away as the stream's reader.
    void close(Stream stream) { capture(stream).fd.reset(); }
    void signal(int number) const;

    // Consumes the stream up to and including `wanted`, and returns what came before it.
    std::string wait_for(Stream stream, std::string_view wanted,
                         std::uint64_t timeout_ns = kPatience);
    std::string read_line(Stream stream = Stream::kOut, std::uint64_t timeout_ns = kPatience) {
        return wait_for(stream, "\n", timeout_ns);
    }
    // Waits for the exit. The outcome holds the whole output, consumed or not.
    Outcome wait(std::uint64_t timeout_ns = kPatience);

private:
    struct Capture {
        Fd fd;
        std::string text;
        std::size_t consumed = 0;
    };

    Capture& capture(Stream stream) { return stream == Stream::kOut ? out_ : err_; }
    // Returns false if nothing happened before the deadline.
    bool pump(std::uint64_t deadline_ns);
    void reap();
    [[noreturn]] void fail(const std::string& what) const;

    std::string command_;
    pid_t pid_ = -1;
    Fd pidfd_;
    Fd input_;
    Capture out_;
    Capture err_;
    std::optional<int> status_;
};

// Runs a command to its end, with empty input.
Outcome run(const Argv& argv, std::uint64_t timeout_ns = kPatience);
// Likewise, but throws unless it succeeds.
Outcome run_checked(const Argv& argv, std::uint64_t timeout_ns = kPatience);

}  // namespace systoll::test
