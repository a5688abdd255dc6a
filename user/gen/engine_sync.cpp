#include <sys/uio.h>

#include <cerrno>

#include "gen/engine.h"

namespace systoll {
namespace {

class SyncEngine final : public SynchronousEngine {
public:
    explicit SyncEngine(const EngineSetup& setup)
        : setup_(setup),
          vectored_(setup.options.engine == "pvsync2"),
          flags_(setup.options.rw_flags()) {}

private:
    long perform(const Request& request) override {
        const int fd = setup_.files[request.file].get();
        const iovec vector{request.data.data(), request.data.size()};
        const long result = vectored_
                                ? setup_.job.call(request.writes ? SYS_pwritev2 : SYS_preadv2, fd,
                                                  &vector, 1L, request.offset, 0L, flags_)
                                : setup_.job.call(request.writes ? SYS_pwrite64 : SYS_pread64, fd,
                                                  vector.iov_base, vector.iov_len, request.offset);
        return result < 0 ? -errno : result;
    }

    EngineSetup setup_;
    bool vectored_;
    long flags_;
};

}  // namespace

std::unique_ptr<Engine> make_sync_engine(const EngineSetup& setup) {
    return std::make_unique<SyncEngine>(setup);
}

}  // namespace systoll
