// The ways to do I/O. One loop drives them all: queue, commit, reap.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/fd.h"
#include "gen/io_options.h"
#include "gen/job.h"

namespace systoll {

struct Request {
    std::size_t slot = 0;  // below the depth, and its own while it is under way
    std::size_t file = 0;
    std::uint64_t offset = 0;
    std::span<char> data;
    bool writes = false;
    std::uint64_t start_ns = 0;
    long result = 0;  // bytes, or a negative errno
};

struct EngineSetup {
    Job& job;
    const IoOptions& options;
    std::span<const Fd> files;
    std::uint64_t bytes_each;
};

class Engine {
public:
    Engine() = default;
    Engine(const Engine&) = delete;
    Engine& operator=(const Engine&) = delete;
    virtual ~Engine() = default;

    virtual void queue(Request& request) = 0;
    // Submits what has been queued.
    virtual void commit() {}
    // Waits for `least` requests to finish, and adds at most `most` to `done`.
    virtual void reap(std::size_t least, std::size_t most, std::vector<Request*>& done) = 0;
};

// An engine that finishes each request as it is queued.
class SynchronousEngine : public Engine {
public:
    void queue(Request& request) final {
        request.result = perform(request);
        last_ = &request;
    }
    void reap(std::size_t /*least*/, std::size_t /*most*/, std::vector<Request*>& done) final {
        done.push_back(last_);
    }

private:
    virtual long perform(const Request& request) = 0;

    Request* last_ = nullptr;
};

// psync and pvsync2.
std::unique_ptr<Engine> make_sync_engine(const EngineSetup& setup);
std::unique_ptr<Engine> make_mmap_engine(const EngineSetup& setup);
std::unique_ptr<Engine> make_libaio_engine(const EngineSetup& setup);
std::unique_ptr<Engine> make_uring_engine(const EngineSetup& setup);

}  // namespace systoll
