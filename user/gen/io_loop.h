// One job of gen io.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "gen/engine.h"

namespace systoll {

// A descriptor for each of its ranges.
std::vector<Fd> open_files_of(const IoJob& spec);

class IoLoop {
public:
    // Does all the allocating, so that run() makes no syscall but the workload's own.
    // A job that starts late empties the cache of its files then.
    IoLoop(Job& job, const IoJob& spec, bool starts_late);

    void run();

private:
    void run_pass();
    void read_back(std::uint64_t writes);
    bool make_room();
    void issue(const IoStep& step);
    void sync(const IoStep& step);
    void commit();
    void reap(std::size_t least, std::size_t most);
    void drain();
    void finish(Request& request);
    [[noreturn]] void fail(const Request& request) const;
    void drop_behind(const Request& request);
    void invalidate(std::size_t file);
    void invalidate_all();
    Direction keep_pace(Direction wanted);
    void pause_until(std::uint64_t due_ns);
    [[nodiscard]] std::size_t under_way() const { return requests_.size() - idle_.size(); }

    Job& job_;
    const IoOptions& options_;
    std::span<const FileRange> ranges_;
    bool starts_late_;
    bool drops_behind_;
    bool invalidates_;
    IoOrder order_;
    std::optional<IoOrder> replay_;  // of a pass, to read it back
    std::span<const Fd> fds_;
    std::vector<char> buffers_;
    std::vector<Request> requests_;
    std::vector<Request*> idle_;
    std::vector<Request*> done_;
    std::unique_ptr<Engine> engine_;
    std::size_t queued_ = 0;
    std::uint64_t started_ = 0;
    std::uint64_t writes_ = 0;
    ByDirection<double> ns_for_each_byte_{};  // 0 with no limit
    ByDirection<std::uint64_t> paced_bytes_{};
    std::uint64_t paced_since_ns_ = 0;
};

}  // namespace systoll
