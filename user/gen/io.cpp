#include <fmt/core.h>
#include <unistd.h>

#include <random>
#include <vector>

#include "base/error.h"
#include "base/units.h"
#include "gen/scratch_file.h"
#include "gen/workload.h"

namespace systoll {
namespace {

class IoWorkload final : public Workload {
public:
    explicit IoWorkload(const IoOptions& options)
        : options_(options),
          writes_(options.pattern.ends_with("write")),
          random_(options.pattern.starts_with("rand")),
          file_(make_scratch_file(options.directory, options.file_bytes)),
          buffer_(options.block_bytes, 'x') {}

    [[nodiscard]] std::string name() const override { return "io"; }
    [[nodiscard]] std::string syscall_name() const override {
        return writes_ ? "pwrite64" : "pread64";
    }
    [[nodiscard]] std::string description() const override {
        return fmt::format("psync {} of {} blocks in a freshly written {} file", options_.pattern,
                           format_bytes(static_cast<double>(options_.block_bytes)),
                           format_bytes(static_cast<double>(options_.file_bytes)));
    }

    void run(Job& job) override {
        const std::uint64_t blocks = options_.file_bytes / options_.block_bytes;
        std::mt19937_64 random(job.index() + 1);
        for (std::uint64_t next = 0; job.wants_more(); job.count_op()) {
            transfer(
                static_cast<off_t>((random_ ? random() : next++) % blocks * options_.block_bytes));
        }
    }

private:
    void transfer(off_t offset) {
        const ssize_t moved = writes_ ? pwrite(file_.get(), buffer_.data(), buffer_.size(), offset)
                                      : pread(file_.get(), buffer_.data(), buffer_.size(), offset);
        if (moved == std::ssize(buffer_)) return;
        const int code = errno;
        const std::string what =
            fmt::format("{} at offset {} of the scratch file", syscall_name(), offset);
        if (moved < 0) throw Error::system(what, code);
        throw Error(fmt::format("{} moved {} of {} bytes", what, moved, buffer_.size()));
    }

    IoOptions options_;
    bool writes_;
    bool random_;
    Fd file_;
    std::vector<char> buffer_;
};

}  // namespace

std::unique_ptr<Workload> make_io_workload(const IoOptions& options) {
    const std::string& pattern = options.pattern;
    if (pattern != "read" && pattern != "write" && pattern != "randread" &&
        pattern != "randwrite") {
        throw Error::usage(fmt::format("--rw={} is not supported", pattern),
                           "choose read, write, randread or randwrite");
    }
    if (options.block_bytes == 0 ||
        options.block_bytes > std::min<std::uint64_t>(options.file_bytes, 1 << 30)) {
        throw Error::usage("--bs must be at least 1 byte, and no more than --size or 1G");
    }
    return std::make_unique<IoWorkload>(options);
}

}  // namespace systoll
