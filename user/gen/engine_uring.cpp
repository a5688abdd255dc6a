#include <liburing.h>

#include "base/error.h"
#include "gen/engine.h"

namespace systoll {
namespace {

// liburing keeps the rings, but io_uring_enter is called from here: the library decides for itself
// when to enter, and the job must know its count. The ring lasts until the job's process ends.
class UringEngine final : public Engine {
public:
    explicit UringEngine(const EngineSetup& setup)
        : setup_(setup), flags_(setup.options.rw_flags()) {
        const auto depth = static_cast<unsigned>(setup.options.depth);
        // Deferred completions spare the job a wake-up for each one. Kernels before 6.1 lack them.
        constexpr unsigned kDeferred =
            IORING_SETUP_COOP_TASKRUN | IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN;
        int result = io_uring_queue_init(depth, &ring_,
                                         setup.options.sq_poll ? IORING_SETUP_SQPOLL : kDeferred);
        if (result == -EINVAL && !setup.options.sq_poll)
            result = io_uring_queue_init(depth, &ring_, 0);
        if (result == -EPERM || result == -ENOSYS) {
            throw Error::system(
                "io_uring is disabled here", -result,
                "see kernel.io_uring_disabled and any seccomp filter, or use --ioengine=libaio");
        }
        if (result < 0) throw Error::system("cannot set up io_uring", -result, "lower --iodepth");
        // Registered files are not looked up and counted for each request.
        std::vector<int> fds;
        fds.reserve(setup.files.size());
        for (const Fd& file : setup.files) fds.push_back(file.get());
        result = io_uring_register_files(&ring_, fds.data(), static_cast<unsigned>(fds.size()));
        if (result < 0) throw Error::system("cannot register the files with io_uring", -result);
        // Nor is a registered ring for each entry. Kernels before 5.18 refuse, and lose only that.
        if (io_uring_register_ring_fd(&ring_) == 1) ring_flag_ = IORING_ENTER_REGISTERED_RING;
    }

    void queue(Request& request) override {
        io_uring_sqe* entry = nullptr;
        // A polling thread may complete entries before it says that it has consumed them.
        while ((entry = io_uring_get_sqe(&ring_)) == nullptr) enter(0, 0, IORING_ENTER_SQ_WAIT);
        io_uring_prep_rw(request.writes() ? IORING_OP_WRITE : IORING_OP_READ, entry,
                         static_cast<int>(request.file), request.buffer,
                         static_cast<unsigned>(request.bytes), request.offset);
        entry->rw_flags = flags_;
        if (request.syncs())
            io_uring_prep_fsync(entry, static_cast<int>(request.file),
                                request.kind == IoStep::kFdatasync ? IORING_FSYNC_DATASYNC : 0);
        entry->flags = IOSQE_FIXED_FILE;
        io_uring_sqe_set_data(entry, &request);
    }

    [[nodiscard]] bool queues_syncs() const override { return true; }

    void commit() override {
        ring_.sq.sqe_head = ring_.sq.sqe_tail;
        io_uring_smp_store_release(ring_.sq.ktail, ring_.sq.sqe_tail);
        if (!setup_.options.sq_poll) {
            // Asking for no events still collects the deferred completions that are ready.
            while (const unsigned waiting = io_uring_sq_ready(&ring_))
                enter(waiting, 0, IORING_ENTER_GETEVENTS);
            return;
        }
        std::atomic_thread_fence(std::memory_order_seq_cst);
        if ((IO_URING_READ_ONCE(*ring_.sq.kflags) & IORING_SQ_NEED_WAKEUP) != 0)
            enter(0, 0, IORING_ENTER_SQ_WAKEUP);
    }

    void reap(std::size_t least, std::size_t most, std::vector<Request*>& done) override {
        while (io_uring_cq_ready(&ring_) < least) enter(0, least, IORING_ENTER_GETEVENTS);
        const auto count =
            static_cast<unsigned>(std::min<std::size_t>(io_uring_cq_ready(&ring_), most));
        for (unsigned i = 0; i < count; i++) {
            const io_uring_cqe& entry = ring_.cq.cqes[(*ring_.cq.khead + i) & ring_.cq.ring_mask];
            done.push_back(static_cast<Request*>(io_uring_cqe_get_data(&entry)));
            done.back()->result = entry.res;
        }
        io_uring_cq_advance(&ring_, count);
    }

private:
    void enter(unsigned submit, std::size_t wait_for, unsigned flags) {
        if (setup_.job.call(SYS_io_uring_enter, ring_.enter_ring_fd, submit, wait_for,
                            flags | ring_flag_, nullptr, 0UL) < 0 &&
            errno != EINTR) {
            throw Error::system("io_uring_enter");
        }
    }

    EngineSetup setup_;
    int flags_;
    unsigned ring_flag_ = 0;
    io_uring ring_{};
};

}  // namespace

std::unique_ptr<Engine> make_uring_engine(const EngineSetup& setup) {
    return std::make_unique<UringEngine>(setup);
}

}  // namespace systoll
