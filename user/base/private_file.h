// The files that systoll writes hold paths and peers, so only whoever ran it may read them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/fd.h"

namespace systoll {

// Mode 0600, and the caller's. Absent, with errno set, if the name is taken or cannot be made.
Fd create_private_file(int folder_fd, const std::string& name);
// With those above it that are missing. Each new one has mode 0700, and is the caller's.
void create_private_folders(const std::string& path);

// A file that the user named. A device, a FIFO or a descriptor such as /dev/stdout is only written:
// it is not emptied, and keeps its mode and owner.
class PrivateFile {
public:
    // Opens it at once, so that a bad path is found before a long trace. A file that exists is
    // refused unless `replace`, and is left as it is until the first write.
    PrivateFile(std::string path, bool replace);
    // A copy of a descriptor that systoll was given.
    explicit PrivateFile(int fd);
    PrivateFile(const PrivateFile&) = delete;
    PrivateFile& operator=(const PrivateFile&) = delete;
    // Removes a new file to which nothing was written.
    ~PrivateFile();

    // Throws an Error that carries errno.
    void write(std::string_view data);
    // Takes back what a failed write left, where that can be done.
    void cut_to(std::uint64_t bytes) const;
    [[nodiscard]] int fd() const { return file_.get(); }

private:
    enum class State : std::uint8_t { kNew, kOld, kWritten, kStream };

    void open_path(bool replace);
    void take_over();

    std::string name_;
    std::string path_;  // where its links lead
    Fd file_;
    State state_ = State::kStream;
};

}  // namespace systoll
