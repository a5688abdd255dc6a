#include <sys/uio.h>

#include <cerrno>

#include "gen/engine.h"

namespace systoll {
namespace {

ByDirection<long> calls_of(const std::string& engine) {
    if (engine == "sync") return {SYS_read, SYS_write};
    if (engine == "pvsync") return {SYS_preadv, SYS_pwritev};
    return engine == "pvsync2" ? ByDirection<long>{SYS_preadv2, SYS_pwritev2}
                               : ByDirection<long>{SYS_pread64, SYS_pwrite64};
}

class SyncEngine final : public SynchronousEngine<SyncEngine> {
public:
    explicit SyncEngine(const EngineSetup& setup)
        : setup_(setup),
          calls_(calls_of(setup.options.engine)),
          vectored_(setup.options.engine.starts_with("pv")),
          flags_(setup.options.rw_flags()),
          positions_(setup.options.engine == "sync" ? setup.files.size() : 0) {}

    long perform(const Request& request) {
        const int fd = setup_.files[request.file].get();
        if (!positions_.empty() &&
            std::exchange(positions_[request.file], request.offset + request.bytes) !=
                request.offset &&
            setup_.job.call(SYS_lseek, fd, request.offset, SEEK_SET) < 0)
            return -errno;
        const iovec vector{request.buffer, request.bytes};
        const long call = calls_[request.kind];
        const long result =
            vectored_ ? setup_.job.call(call, fd, &vector, 1L, request.offset, 0L, flags_)
                      : setup_.job.call(call, fd, request.buffer, request.bytes, request.offset);
        return result < 0 ? -errno : result;
    }

private:
    EngineSetup setup_;
    ByDirection<long> calls_;
    bool vectored_;
    long flags_;
    std::vector<std::uint64_t> positions_;  // of the files, if the calls take no offset
};

}  // namespace

std::unique_ptr<Engine> make_sync_engine(const EngineSetup& setup) {
    return std::make_unique<SyncEngine>(setup);
}

}  // namespace systoll
