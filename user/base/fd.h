// Descriptors, mappings and whole-file reads and writes.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace systoll {

class Fd {
public:
    Fd() = default;
    explicit Fd(int fd) : fd_(fd) {}
    Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
    Fd& operator=(Fd&& other) noexcept {
        std::swap(fd_, other.fd_);
        return *this;
    }
    ~Fd() { reset(); }

    [[nodiscard]] int get() const { return fd_; }
    explicit operator bool() const { return fd_ >= 0; }
    void reset();

private:
    int fd_ = -1;
};

struct Pipe {
    Pipe();
    Fd reader;
    Fd writer;
};

// A shared, writable mapping of a descriptor or, without one, of zeroed memory that children share.
class Mapping {
public:
    Mapping() = default;
    explicit Mapping(std::size_t bytes, int fd = -1);
    Mapping(Mapping&& other) noexcept
        : address_(std::exchange(other.address_, nullptr)), bytes_(other.bytes_) {}
    Mapping& operator=(Mapping&& other) noexcept {
        std::swap(address_, other.address_);
        std::swap(bytes_, other.bytes_);
        return *this;
    }
    ~Mapping();

    template <typename T>
    [[nodiscard]] std::span<T> as() const {
        return {static_cast<T*>(address_), bytes_ / sizeof(T)};
    }

private:
    void* address_ = nullptr;
    std::size_t bytes_ = 0;
};

std::optional<std::string> read_file(const std::string& path);
// The first line of a small file such as those in /sys, or "" if it cannot be read.
std::string read_line(const std::string& path);
// A file that has only these bytes, and no name. Absent if it cannot be made.
Fd memory_file_of(std::string_view bytes);
// For a job that holds a descriptor for each of many things.
void raise_descriptor_limit();
// Throws an Error that carries errno and mentions `name`.
void write_all(int fd, std::string_view data, const std::string& name);

}  // namespace systoll
