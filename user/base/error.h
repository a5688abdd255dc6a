// The one exception type: what failed, and what the user can do about it.
#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>

namespace systoll {

enum ExitStatus : int { kExitSuccess = 0, kExitFailure = 1, kExitUsage = 2 };

class Error : public std::runtime_error {
public:
    explicit Error(const std::string& what, std::string remedy = {}, int status = kExitFailure);

    // A failed system call: `what`, then the text of `code`.
    static Error system(const std::string& what, int code = errno, std::string remedy = {});
    // A mistake on the command line.
    static Error usage(const std::string& what, std::string remedy = {});

    [[nodiscard]] const std::string& remedy() const { return remedy_; }
    // Both in one line.
    [[nodiscard]] std::string with_remedy() const {
        return remedy_.empty() ? what() : what() + ("; " + remedy_);
    }
    [[nodiscard]] int code() const { return code_; }
    [[nodiscard]] int status() const { return status_; }

private:
    std::string remedy_;
    int code_ = 0;
    int status_;
};

std::string errno_text(int code);
// "ENOENT", or the number if it has no name.
std::string errno_name(int code);

// Prints "systoll: MESSAGE" on stderr. Control characters are escaped.
void notify(const std::string& message);

}  // namespace systoll
