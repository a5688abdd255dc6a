#include "base/error.h"

#include <cstdio>
#include <cstring>
#include <system_error>
#include <utility>

#include "base/text.h"

namespace systoll {

Error::Error(const std::string& what, std::string remedy, int status)
    : std::runtime_error(what), remedy_(std::move(remedy)), status_(status) {}

Error Error::system(const std::string& what, int code, std::string remedy) {
    Error error(what + ": " + errno_text(code), std::move(remedy));
    error.code_ = code;
    return error;
}

Error Error::usage(const std::string& what, std::string remedy) {
    return Error(what, std::move(remedy), kExitUsage);
}

std::string errno_text(int code) {
    return std::generic_category().message(code);
}

std::string errno_name(int code) {
    const char* name = strerrorname_np(code);
    return name != nullptr ? name : std::to_string(code);
}

void notify(const std::string& message) {
    (void)std::fputs(("systoll: " + printable(message) + "\n").c_str(), stderr);
}

}  // namespace systoll
