#include "base/fd.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>

#include "base/error.h"

namespace systoll {

void Fd::reset() {
    if (fd_ >= 0) close(std::exchange(fd_, -1));
}

Pipe::Pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw Error::system("cannot create a pipe");
    reader = Fd(ends[0]);
    writer = Fd(ends[1]);
}

Mapping::Mapping(std::size_t bytes, int fd) : bytes_(bytes) {
    void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                         MAP_SHARED | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
    if (address == MAP_FAILED)
        throw Error::system("cannot map " + std::to_string(bytes) + " bytes");
    address_ = address;
}

Mapping::~Mapping() {
    if (address_ != nullptr) munmap(address_, bytes_);
}

std::optional<std::string> read_file(const std::string& path) {
    const Fd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!fd) return std::nullopt;
    std::string content;
    std::array<char, 16384> buffer{};
    for (;;) {
        const ssize_t got = read(fd.get(), buffer.data(), buffer.size());
        if (got == 0) return content;
        if (got > 0) {
            content.append(buffer.data(), static_cast<std::size_t>(got));
        } else if (errno != EINTR) {
            return std::nullopt;
        }
    }
}

std::string read_line(const std::string& path) {
    const std::string content = read_file(path).value_or("");
    return content.substr(0, content.find('\n'));
}

// Past `ulimit -f`, a write would raise SIGXFSZ.
Fd memory_file_of(std::string_view bytes) {
    rlimit most{};
    if (getrlimit(RLIMIT_FSIZE, &most) != 0 || bytes.size() > most.rlim_cur) return {};
    Fd file(memfd_create("systoll", MFD_CLOEXEC));
    return std::cmp_equal(write(file.get(), bytes.data(), bytes.size()), bytes.size())
               ? std::move(file)
               : Fd();
}

void raise_descriptor_limit() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

void write_all(int fd, std::string_view data, const std::string& name) {
    while (!data.empty()) {
        const ssize_t put = write(fd, data.data(), data.size());
        if (put >= 0) {
            data.remove_prefix(static_cast<std::size_t>(put));
        } else if (errno == EAGAIN) {
            // A launched command may have made a descriptor that it shares with us non-blocking.
            pollfd writable{fd, POLLOUT, 0};
            poll(&writable, 1, -1);
        } else if (errno != EINTR) {
            throw Error::system("cannot write to " + name);
        }
    }
}

}  // namespace systoll
