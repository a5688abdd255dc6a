#include <sys/mman.h>

#include <cstring>

#include "base/error.h"
#include "gen/engine.h"

namespace systoll {
namespace {

// The mappings last until the job's process ends.
class MmapEngine final : public SynchronousEngine {
public:
    explicit MmapEngine(const EngineSetup& setup) {
        const int protection = PROT_READ | (setup.options.writes() ? PROT_WRITE : 0);
        for (const Fd& file : setup.files) {
            void* mapping = mmap(nullptr, setup.bytes_each, protection, MAP_SHARED, file.get(), 0);
            if (mapping == MAP_FAILED)
                throw Error::system("cannot map the file", errno, "use another engine");
            madvise(mapping, setup.bytes_each,
                    setup.options.is_random() ? MADV_RANDOM : MADV_SEQUENTIAL);
            mappings_.push_back(static_cast<char*>(mapping));
        }
    }

private:
    long perform(const Request& request) override {
        char* place = mappings_[request.file] + request.offset;
        char* buffer = request.data.data();
        std::memcpy(request.writes ? place : buffer, request.writes ? buffer : place,
                    request.data.size());
        return std::ssize(request.data);
    }

    std::vector<char*> mappings_;
};

}  // namespace

std::unique_ptr<Engine> make_mmap_engine(const EngineSetup& setup) {
    return std::make_unique<MmapEngine>(setup);
}

}  // namespace systoll
