// The ways to do I/O. One loop drives them all: queue, commit, reap.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/fd.h"
#include "gen/io_order.h"
#include "gen/job.h"

namespace systoll {

struct Request : IoStep {
    std::size_t slot = 0;  // below the depth, and its own while it is under way
    char* buffer = nullptr;
    std::uint64_t start_ns = 0;
    long result = 0;  // bytes, or a negative errno

    [[nodiscard]] bool writes() const { return kind == kWrite; }
    [[nodiscard]] bool syncs() const { return kind >= kFsync; }
    [[nodiscard]] std::span<char> data() const { return {buffer, bytes}; }
};

struct EngineSetup {
    Job& job;
    const IoOptions& options;
    std::span<const Fd> files;
    std::span<const FileRange> ranges;
};

class Engine {
public:
    Engine() = default;
    Engine(const Engine&) = delete;
    Engine& operator=(const Engine&) = delete;
    virtual ~Engine() = default;

    virtual void queue(Request& request) = 0;
    // Whether syncs are queued too. Otherwise they go through `sync`, which returns as fsync does.
    [[nodiscard]] virtual bool queues_syncs() const { return false; }
    virtual long sync(Job& job, const IoStep& step, int fd) {
        return job.call(step.kind == IoStep::kFsync ? SYS_fsync : SYS_fdatasync, fd);
    }
    // Submits what has been queued.
    virtual void commit() {}
    // Waits for `least` requests to finish, and adds at most `most` to `done`.
    virtual void reap(std::size_t least, std::size_t most, std::vector<Request*>& done) = 0;
};

// An engine that finishes each request as it is queued, in `Derived::perform`. That is not virtual,
// since after a syscall a mitigated CPU mispredicts the return from each function that is under
// way.
template <typename Derived>
class SynchronousEngine : public Engine {
public:
    void queue(Request& request) final {
        request.result = static_cast<Derived*>(this)->perform(request);
        last_ = &request;
    }
    void reap(std::size_t /*least*/, std::size_t /*most*/, std::vector<Request*>& done) final {
        done.push_back(last_);
    }

private:
    friend Derived;
    SynchronousEngine() = default;

    Request* last_ = nullptr;
};

// sync, psync, pvsync and pvsync2.
std::unique_ptr<Engine> make_sync_engine(const EngineSetup& setup);
std::unique_ptr<Engine> make_mmap_engine(const EngineSetup& setup);
std::unique_ptr<Engine> make_libaio_engine(const EngineSetup& setup);
std::unique_ptr<Engine> make_uring_engine(const EngineSetup& setup);

}  // namespace systoll
