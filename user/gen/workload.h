// What every built-in workload provides.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

namespace systoll {

// A job's view of its run. Asking whether to go on costs no syscall and no clock read.
class Job {
public:
    Job(std::uint32_t index, std::uint64_t limit, const std::atomic<bool>& stop,
        std::atomic<std::uint64_t>& ops)
        : index_(index), limit_(limit), stop_(stop), ops_(ops) {}

    [[nodiscard]] std::uint32_t index() const { return index_; }
    [[nodiscard]] bool wants_more() const {
        return done_ < limit_ && !stop_.load(std::memory_order_relaxed);
    }
    void count_op() { ops_.store(++done_, std::memory_order_relaxed); }

private:
    std::uint32_t index_;
    std::uint64_t limit_;
    std::uint64_t done_ = 0;
    const std::atomic<bool>& stop_;
    std::atomic<std::uint64_t>& ops_;
};

class Workload {
public:
    Workload() = default;
    Workload(const Workload&) = delete;
    Workload& operator=(const Workload&) = delete;
    virtual ~Workload() = default;

    [[nodiscard]] virtual std::string name() const = 0;
    [[nodiscard]] virtual std::string description() const = 0;
    // The syscall that each operation makes once.
    [[nodiscard]] virtual std::string syscall_name() const = 0;
    // Runs in the job's own process.
    virtual void run(Job& job) = 0;
};

std::unique_ptr<Workload> make_null_workload();

struct IoOptions {
    std::string directory;
    std::string pattern = "read";  // read, write, randread or randwrite
    std::uint64_t file_bytes = 64 << 20;
    std::uint64_t block_bytes = 4096;
};

// Lays out the scratch file.
std::unique_ptr<Workload> make_io_workload(const IoOptions& options);

}  // namespace systoll
