// One job of gen io.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "gen/block_order.h"
#include "gen/engine.h"
#include "gen/io_file.h"

namespace systoll {

class IoLoop {
public:
    enum Kind : std::uint8_t { kRead, kWrite, kFsync };

    // Does all the opening and allocating, so that run() makes no syscall but the workload's own.
    IoLoop(Job& job, const IoOptions& options, std::span<const IoFile> files,
           std::uint64_t bytes_each);

    void run();

private:
    void start_one();
    void commit();
    void reap(std::size_t least, std::size_t most);
    void drain();
    void finish(Request& request);
    [[noreturn]] void fail(const Request& request) const;
    void drop_behind(const Request& request);
    void keep_pace();
    void sync_files();
    [[nodiscard]] std::size_t under_way() const { return requests_.size() - idle_.size(); }

    Job& job_;
    const IoOptions& options_;
    std::span<const IoFile> files_;
    std::uint64_t percent_reads_;
    bool drops_behind_;
    BlockOrder order_;
    std::vector<Fd> fds_;
    std::vector<bool> unsynced_;
    std::vector<char> buffers_;
    std::vector<Request> requests_;
    std::vector<Request*> idle_;
    std::vector<Request*> done_;
    std::unique_ptr<Engine> engine_;
    std::size_t queued_ = 0;
    std::uint64_t started_ = 0;
    std::uint64_t writes_since_sync_ = 0;
    std::uint64_t start_ns_ = 0;
};

}  // namespace systoll
