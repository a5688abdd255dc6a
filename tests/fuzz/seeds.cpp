// Writes inputs that use every part of the formats into a folder, for the fuzzers to start from.
#include <fmt/core.h>

#include "../support/scratch.h"
#include "../unit/random_samples.h"
#include "../unit/storm.h"
#include "base/text.h"
#include "gen/job_options.h"
#include "history/writer.h"
#include "store/writer.h"

namespace systoll {
namespace {

// As history_fuzz.cpp takes it.
std::string unpacked_history(const RecordingHeader& header, unsigned seed) {
    const test::Scratch folder;
    HistoryWriter writer(folder.path(), {.time_ns = kDay}, header);
    RandomSamples samples(seed);
    for (std::uint64_t second = 3599; second <= 3601; second++) {
        Sample sample = second == 3599 && seed % 2 == 0 ? samples.next() : Sample();
        sample.duration_ns = kSecond;
        if (seed % 2 == 1) add_sync_storm(sample);
        writer.add(sample, second * kSecond);
    }
    std::string input;
    for (const Catalog catalog(folder.path()); const HistoryFile& file : catalog.files()) {
        for (const Entry& entry : file.entries) {
            Label label = static_cast<const Label&>(entry);
            label.packed_bytes = entry.lines().size();
            input.append(reinterpret_cast<const char*>(&label), sizeof(label))
                .append(entry.lines());
        }
    }
    return input;
}

}  // namespace
}  // namespace systoll

// NOLINTNEXTLINE(bugprone-exception-escape): the runtime's message is enough for a build step
int main(int argc, char** argv) {
    using namespace systoll;
    if (argc != 2) return 2;
    RecordingHeader header;
    header.host.page_bytes = 4096;
    for (unsigned seed = 1; seed <= 8; seed++) {
        RecordingWriter writer(fmt::format("{}/reader/random-{}.gz", argv[1], seed), true, header);
        RandomSamples samples(seed);
        writer.write(samples.next());
        writer.write(samples.next());
        writer.finish();
        test::write_file(fmt::format("{}/history/random-{}", argv[1], seed),
                         unpacked_history(header, seed));
    }
    for (const JobOption& option : job_options()) {
        const std::string name = split(option.names, ",")[0];
        const std::string value = !option.choices.empty()     ? option.choices.back()
                                  : name == "bssplit"         ? "4k/10:8k,1k"
                                  : name == "blocksize_range" ? "1k-9k"
                                                              : "1";
        test::write_file(
            fmt::format("{}/jobs/{}", argv[1], name),
            fmt::format("[global]\nrw=randrw ; ${{HOME}}\n[a]\n{}={}\n[b]\n", name, value));
    }
    return 0;
}
