// Takes any bytes through the parser of job files, and its jobs through the order of their I/O.
#include "../support/scratch.h"
#include "base/error.h"
#include "gen/io_order.h"
#include "gen/job_list.h"

namespace systoll {
namespace {

void walk(const IoOptions& options) {
    constexpr std::uint64_t kBytes = 100'000;
    if (options.least_block() > kBytes) return;
    const IoJob job{&options, 0, 1, {{nullptr, 512, kBytes, kBytes + 512}}, kBytes, kBytes};
    IoOrder order(job);
    for (int steps = 0; steps < 200 && order.begin_pass(); steps++) {
        for (; steps < 200; steps++) {
            const std::optional<IoStep> step = order.next([](Direction wanted) { return wanted; });
            if (!step) break;
            if (step->bytes > options.most_block() || step->offset + step->bytes > kBytes + 512)
                std::abort();
        }
    }
}

// A refusal is an Error; anything else that escapes is a defect.
bool parse(const std::string& text) {
    static const test::Scratch folder("/dev/shm");
    test::write_file(folder.path("job.fio"), text);
    try {
        const JobList list = list_jobs(read_job_file(folder.path("job.fio")));
        (void)(jobs_json(list.jobs) + jobs_text(list.jobs));
        walk(completed(list.jobs.front()));
        return true;
    } catch (const Error&) {
        return false;
    }
}

}  // namespace
}  // namespace systoll

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    systoll::parse({reinterpret_cast<const char*>(data), size});
    return 0;
}
