// Seeded mixes of options, under fio and under gen io. SYSTOLL_TEST_SEED picks others.
#include <random>

#include "../support/fio_pairs.h"
#include "../support/tracing.h"
#include "base/text.h"

namespace systoll::test {
namespace {

class Mixer {
public:
    explicit Mixer(std::uint64_t seed) : random_(seed) {}

    std::string job() {
        const std::string pattern = one_of("read write rw randread randwrite randrw");
        const std::string engine = one_of("psync psync psync sync pvsync pvsync2 libaio io_uring");
        std::string text =
            "rw=" + pattern + " ioengine=" + engine + ' ' +
            one_of("size=256k size=300k size=1m filesize=200k filesize=256k|size=400k");
        const bool is_mapped = pattern.starts_with("rand") && random_() % 3 > 0;
        if (pattern.starts_with("rand") && !is_mapped) text += " norandommap";
        // fio's random map has no one size of block when reads and writes differ.
        text += maybe(is_mapped ? "bs=8k bs=12k bs=512 bssplit=4k/60:16k/40 bsrange=4k-20k"
                                : "bs=8k bs=12k bs=4k,16k bssplit=4k/60:16k/40 bsrange=4k-20k");
        for (const char* options : {"nrfiles=2 nrfiles=3 nrfiles=2|file_service_type=sequential",
                                    "numjobs=2 numjobs=3", "io_size=128k io_size=1500k io_size=50%",
                                    "loops=2 loops=3", "number_ios=20 number_ios=300", "offset=16k",
                                    "rwmixread=30 rwmixwrite=10", "end_fsync=1", "overwrite=1"})
            text += maybe(options);
        // fio 3.33 ignores the seed for offsets, which then cut random I/O of several sizes.
        if (!pattern.starts_with("rand")) text += maybe("randseed=7");
        const std::string syncs = maybe("fsync=3 fdatasync=16");
        // At depth, how many syncs fio makes depends on when others complete.
        text += syncs.empty() ? maybe("iodepth=4 iodepth=8|iodepth_batch=4") : syncs;
        std::ranges::replace(text, '|', ' ');
        return text;
    }

private:
    std::string one_of(const char* words) {
        const std::vector<std::string> all = split(words, " ");
        return all[random_() % all.size()];
    }
    std::string maybe(const char* words) { return random_() % 3 == 0 ? ' ' + one_of(words) : ""; }

    std::mt19937_64 random_;
};

TEST(GenFio, MixesOfOptionsDoWhatFioDoes) {
    Mixer mixer(to_number(environment("SYSTOLL_TEST_SEED")).value_or(1));
    std::vector<std::string> jobs(300);
    std::ranges::generate(jobs, [&] { return mixer.job(); });
    expect_same_as_fio(jobs);
}

TEST(GenFio, MixesOnLinesAndInSeveralFilesDoWhatFioDoes) {
    Mixer mixer(~to_number(environment("SYSTOLL_TEST_SEED")).value_or(1));
    const auto options = [&] { return " --" + join(split(mixer.job(), " "), " --"); };
    std::vector<std::string> runs;
    for (int round = 0; round < 24; round++) {
        // One draw to a statement, so that a seed gives the same runs with any compiler.
        runs.push_back("--name=a" + options());
        runs.push_back("--name=a" + options());
        runs.back() += " --name=b" + options();
        runs.push_back("[global] " + mixer.job());
        runs.back() += " [a] | [b] " + mixer.job();
        runs.push_back(options());
        runs.back() += " --name=a [b] | [c] " + mixer.job();
    }
    expect_same_as_fio(runs);
}

}  // namespace
}  // namespace systoll::test
