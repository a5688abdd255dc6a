#include <sys/mman.h>

#include <cstring>

#include "base/error.h"
#include "gen/engine.h"

namespace systoll {
namespace {

// The mappings last until the job's process ends.
class MmapEngine final : public SynchronousEngine<MmapEngine> {
public:
    explicit MmapEngine(const EngineSetup& setup) {
        const int protection = PROT_READ | (setup.options.writes() ? PROT_WRITE : 0);
        for (const Fd& file : setup.files) {
            const std::uint64_t bytes = setup.ranges[mappings_.size()].file_bytes;
            void* mapping = mmap(nullptr, bytes, protection, MAP_SHARED, file.get(), 0);
            if (mapping == MAP_FAILED)
                throw Error::system("cannot map the file", errno, "use another engine");
            madvise(mapping, bytes, setup.options.is_random() ? MADV_RANDOM : MADV_SEQUENTIAL);
            mappings_.emplace_back(static_cast<char*>(mapping), bytes);
        }
    }

    long sync(Job& job, const IoStep& step, int /*fd*/) override {
        return job.call(SYS_msync, mappings_[step.file].data(), mappings_[step.file].size(),
                        MS_SYNC);
    }

    long perform(const Request& request) {
        char* place = &mappings_[request.file][request.offset];
        std::memcpy(request.writes() ? place : request.buffer,
                    request.writes() ? request.buffer : place, request.bytes);
        return std::ssize(request.data());
    }

private:
    std::vector<std::span<char>> mappings_;
};

}  // namespace

std::unique_ptr<Engine> make_mmap_engine(const EngineSetup& setup) {
    return std::make_unique<MmapEngine>(setup);
}

}  // namespace systoll
