// Writes recordings that use every part of the format into a folder, for the fuzzer to start from.
#include <fmt/core.h>

#include "../unit/random_samples.h"
#include "store/writer.h"

// NOLINTNEXTLINE(bugprone-exception-escape): the runtime's message is enough for a build step
int main(int argc, char** argv) {
    using namespace systoll;
    if (argc != 2) return 2;
    RecordingHeader header;
    header.host.page_bytes = 4096;
    for (unsigned seed = 1; seed <= 8; seed++) {
        RecordingWriter writer(fmt::format("{}/random-{}.gz", argv[1], seed), true, header);
        RandomSamples samples(seed);
        writer.write(samples.next());
        writer.write(samples.next());
        writer.finish();
    }
    return 0;
}
