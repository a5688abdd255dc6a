// Random bursts, limits, kills and restarts, through the real writer and reader.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>

#include "../support/scratch.h"
#include "burst.h"
#include "history/span_reader.h"
#include "history/writer.h"

namespace systoll {
namespace {

void die_at_once(int /*signal*/) {
    _exit(0);
}

void die_when_a_file_reaches(rlim_t bytes) {
    (void)std::signal(SIGXFSZ, die_at_once);
    const rlimit limit{bytes, bytes};
    if (setrlimit(RLIMIT_FSIZE, &limit) != 0) _exit(1);
}

void die_at_the_first_deletion() {
    (void)std::signal(SIGSYS, die_at_once);
    std::array<sock_filter, 4> filter{
        {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_unlinkat, 0, 1),
         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
    const sock_fprog program{filter.size(), filter.data()};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
        _exit(1);
}

class RandomRetention : public testing::TestWithParam<unsigned> {
protected:
    // What was written, counted apart from the history.
    struct Totals {
        std::uint64_t getppids = 0;
        std::uint64_t reads = 0;
    };

    template <typename T>
    T one_of(std::initializer_list<T> choices) {
        return choices.begin()[random_() % choices.size()];
    }

    void restart() {
        writer_.reset();
        RecordingHeader header;
        header.host.page_bytes = kPageBytes;
        writer_.emplace(folder_.path(), keep_, header);
        unix_ns_ += random_() % kMinute;
    }

    void choose_limits() {
        keep_ = {one_of({1U << 20, 1U << 20, 3U << 19}),
                 one_of({kNever, kNever, kNever, kDay, kHour})};
    }

    void add_in_a_child_that_dies(const Sample& sample) {
        const bool while_writing = random_() % 2 == 0;
        const rlim_t bytes = random_() % 40'000;
        const pid_t child = fork();
        if (child == 0) {
            while_writing ? die_when_a_file_reaches(bytes) : die_at_the_first_deletion();
            writer_->add(sample, unix_ns_);
            _exit(0);
        }
        int status = -1;
        waitpid(child, &status, 0);
        ASSERT_EQ(status, 0);
        restart();
    }

    void step(std::uint64_t interval_ns, std::uint32_t burst, bool is_killed) {
        const std::uint64_t getppids = 1 + random_() % 1000;
        Sample sample;
        add_process(sample, 5, "ticker", 1'000'000).rows[kGetppid] = timed_calls(getppids, 300);
        add_burst(sample, burst, random_);
        sample.duration_ns = interval_ns;
        unix_ns_ += interval_ns;
        is_killed ? add_in_a_child_that_dies(sample) : writer_->add(sample, unix_ns_);
        ASSERT_LE(bytes(), keep_.bytes);

        const Catalog catalog(folder_.path());
        const auto [now_ns, before] = *written_.rbegin();
        if (!is_killed || std::ranges::max(catalog.samples(), {}, &Entry::end_ns)->end_ns > now_ns)
            written_[now_ns + interval_ns] = {before.getppids + getppids, before.reads + burst};
        const std::uint64_t start_ns = catalog.samples().at(0)->first_ns;
        if (start_ns > std::exchange(start_ns_, start_ns) && now_ns - start_ns < keep_.time_ns) {
            for (const Entry* kept : catalog.samples())
                ASSERT_TRUE(kept->series >= keep_.top_level() || kept->first_ns >= now_ns)
                    << "a span was lost, but " << kept->file->name << " is kept";
            ASSERT_GT(bytes(), keep_.bytes / 2);
        }
    }

    void expect_every_call_since_the_start(std::uint64_t step_ns) {
        SpanReader reader(folder_.path());
        reader.choose({}, step_ns);
        Totals got = written_.at(start_ns_);
        std::uint64_t place_ns = start_ns_;
        while (const auto piece = reader.next()) {
            place_ns += piece->sample.duration_ns;
            got.getppids += count_calls(piece->sample, kGetppid);
            got.reads += count_calls(piece->sample, kRead);
            ASSERT_EQ(got.getppids, written_.at(place_ns).getppids);
            ASSERT_EQ(got.reads, written_.at(place_ns).reads);
        }
        ASSERT_EQ(place_ns, written_.rbegin()->first);
        ASSERT_EQ(reader.warning(), std::nullopt);
        for (const Span::Gap& gap : reader.take_span({}).gaps)
            ASSERT_EQ(gap.cause, "not recording");
    }

    [[nodiscard]] std::uint64_t bytes() const {
        std::uint64_t sum = 0;
        for (const auto& file : std::filesystem::directory_iterator(folder_.path()))
            sum += file.file_size();
        return sum;
    }

    std::mt19937_64 random_{GetParam()};
    test::Scratch folder_{"/dev/shm"};
    Keep keep_;
    std::optional<HistoryWriter> writer_;
    std::uint64_t unix_ns_ = 1'798'000'000 * kSecond;
    std::uint64_t start_ns_ = 0;                        // the first place that is kept
    std::map<std::uint64_t, Totals> written_{{0, {}}};  // up to each place
};

TEST_P(RandomRetention, StaysWithinItsLimitAndLosesDetailBeforeAnySpan) {
    keep_ = {.bytes = 1 << 20};
    restart();
    // Hours of sums, so that the folder is soon full of them.
    for (std::uint64_t hours = 15 + random_() % 10; hours > 0; hours--)
        ASSERT_NO_FATAL_FAILURE(step(kHour, 28, false));
    for (int phase = 0; phase < 8; phase++) {
        if (random_() % 5 == 0) {
            choose_limits();
            restart();
        }
        const std::uint64_t interval_ns =
            one_of({kSecond / 4, kSecond, 20 * kSecond, 4 * kMinute, kHour});
        const std::uint32_t burst = one_of({0U, 2U, 28U, 28U, 28U, 80U});
        for (std::uint64_t i = 0, steps = 1 + random_() % 30; i < steps; i++) {
            SCOPED_TRACE(fmt::format("phase {}, step {}, keeping {}", phase, i, keep_.text()));
            const bool is_huge = random_() % 150 == 0;  // more than the whole limit
            ASSERT_NO_FATAL_FAILURE(
                step(interval_ns, is_huge ? 1100 : burst, i > 0 && random_() % 12 == 0));
        }
        ASSERT_NO_FATAL_FAILURE(
            expect_every_call_since_the_start(one_of({std::uint64_t{0}, kNever})));
    }
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomRetention, testing::Range(1U, 4U));

}  // namespace
}  // namespace systoll
