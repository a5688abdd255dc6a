// A file or device that gen io works on, and the rules that keep other people's data safe.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/fd.h"
#include "gen/workload.h"

namespace systoll {

// What all the jobs together do with one file.
struct FileUse {
    std::string writing_pattern;  // empty if none writes
    bool keep = false;
    bool destroy_data = false;
};

// The size of a device, or of a file that systoll did not make. 0 for anything else.
std::uint64_t foreign_bytes_at(const std::string& path);

class IoFile {
public:
    // A scratch file with no name, which goes away however systoll ends.
    static IoFile nameless(const std::string& directory);
    // Creates it if it does not exist. Then, or if an earlier run made it, it is scratch too.
    static IoFile named(const std::string& path, const FileUse& use);

    IoFile(IoFile&& other) noexcept;
    IoFile& operator=(IoFile&&) = delete;
    ~IoFile();

    [[nodiscard]] const std::string& label() const { return label_; }
    [[nodiscard]] const std::string& directory() const { return directory_; }
    [[nodiscard]] bool is_scratch() const { return scratch_; }
    [[nodiscard]] bool is_device() const { return device_; }
    // Whether this run made it, and it holds nothing yet.
    [[nodiscard]] bool is_new() const { return is_new_; }
    [[nodiscard]] int fd() const { return fd_.get(); }
    [[nodiscard]] std::uint64_t bytes() const;
    // A descriptor with a file position and read-ahead state of its own. It works in a thread with
    // its own table of descriptors too, since /proc/self shows the main thread's.
    [[nodiscard]] Fd reopen(int flags) const;

    // Extends a scratch file with the pattern.
    void lay_out(std::uint64_t bytes, const Progress& progress);
    // Or only sets room aside, as fio's option `fallocate` says.
    void allocate(std::uint64_t bytes, const std::string& how);

private:
    IoFile() = default;
    void open_existing(const FileUse& use);
    void claim_device();

    std::string label_;
    std::string directory_;
    Fd fd_;
    bool scratch_ = false;
    bool device_ = false;
    bool is_new_ = false;
    bool remove_ = false;
};

}  // namespace systoll
