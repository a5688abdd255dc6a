#include <libaio.h>

#include "base/error.h"
#include "gen/engine.h"

namespace systoll {
namespace {

// The context lasts until the job's process ends.
class LibaioEngine final : public Engine {
public:
    explicit LibaioEngine(const EngineSetup& setup)
        : setup_(setup),
          flags_(setup.options.rw_flags()),
          blocks_(setup.options.depth),
          events_(setup.options.depth) {
        queued_.reserve(blocks_.size());
        if (const int result = io_setup(static_cast<int>(blocks_.size()), &context_); result < 0) {
            throw Error::system("cannot set up AIO", -result,
                                "lower --iodepth or raise fs.aio-max-nr, or use another engine");
        }
    }

    void queue(Request& request) override {
        iocb& block = blocks_[request.slot];
        (request.writes() ? io_prep_pwrite : io_prep_pread)(
            &block, setup_.files[request.file].get(), request.buffer, request.bytes,
            static_cast<long long>(request.offset));
        block.aio_rw_flags = flags_;
        block.data = &request;
        queued_.push_back(&block);
    }

    void commit() override {
        for (std::size_t sent = 0; sent < queued_.size();) {
            const int taken =
                io_submit(context_, std::ssize(queued_) - static_cast<long>(sent), &queued_[sent]);
            setup_.job.count_call(SYS_io_submit);
            if (taken < 0) throw Error::system("io_submit", -taken);
            sent += taken;
        }
        queued_.clear();
    }

    void reap(std::size_t least, std::size_t most, std::vector<Request*>& done) override {
        const int got = io_getevents(context_, static_cast<long>(least), static_cast<long>(most),
                                     events_.data(), nullptr);
        setup_.job.count_call(SYS_io_getevents);
        if (got < 0 && got != -EINTR) throw Error::system("io_getevents", -got);
        for (int i = 0; i < got; i++) {
            done.push_back(static_cast<Request*>(events_[i].data));
            done.back()->result = static_cast<long>(events_[i].res);
        }
    }

private:
    EngineSetup setup_;
    int flags_;
    io_context_t context_ = nullptr;
    std::vector<iocb> blocks_;
    std::vector<iocb*> queued_;
    std::vector<io_event> events_;
};

}  // namespace

std::unique_ptr<Engine> make_libaio_engine(const EngineSetup& setup) {
    return std::make_unique<LibaioEngine>(setup);
}

}  // namespace systoll
