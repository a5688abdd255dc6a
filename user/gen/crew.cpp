#include "gen/crew.h"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "base/clock.h"
#include "base/error.h"

namespace systoll {

// Shared between systoll and one job.
struct alignas(64) Crew::Board {
    std::atomic<bool> stop;
    std::atomic<std::uint64_t> ops;
    std::uint64_t start_ns;
    std::uint64_t end_ns;
    std::array<char, 224> error;
};

Crew::Crew(Workload& workload, std::uint32_t jobs, std::uint64_t ops_per_job)
    : workload_(workload), boards_(jobs * sizeof(Board)) {
    const pid_t self = getpid();
    for (std::uint32_t index = 0; index < jobs; index++) {
        const pid_t pid = fork();
        if (pid == 0) work(index, ops_per_job, self);
        int status = 0;
        if (pid < 0 || waitpid(pid, &status, WUNTRACED) < 0 || !WIFSTOPPED(status)) {
            const int code = errno;
            kill_all();
            throw Error::system(fmt::format("cannot start job {}", index + 1), code,
                                "lower --numjobs");
        }
        pids_.push_back(pid);
    }
}

Crew::~Crew() {
    kill_all();
}

void Crew::kill_all() {
    for (const pid_t pid : std::exchange(pids_, {})) {
        kill(pid, SIGKILL);
        waitpid(pid, nullptr, 0);
    }
}

void Crew::work(std::uint32_t index, std::uint64_t limit, pid_t parent) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(kExitFailure);
    prctl(PR_SET_NAME, ("gen-" + workload_.name()).c_str());
    (void)std::signal(SIGINT, SIG_IGN);  // Ctrl-C is for systoll, which then stops the jobs
    Board& board = boards_.as<Board>()[index];
    Job job(index, limit, board.stop, board.ops);
    kill(getpid(), SIGSTOP);

    board.start_ns = now_ns();
    try {
        workload_.run(job);
    } catch (const std::exception& error) {
        std::strncpy(board.error.data(), error.what(), board.error.size() - 1);
    }
    board.end_ns = now_ns();
    _exit(kExitSuccess);
}

void Crew::start() const {
    for (const pid_t pid : pids_) kill(pid, SIGCONT);
}

WorkloadResult Crew::finish() {
    const std::span<Board> boards = boards_.as<Board>();
    for (Board& board : boards) board.stop = true;
    WorkloadResult result{workload_.name(), workload_.description(), workload_.syscall_name(),
                          static_cast<std::uint32_t>(boards.size())};
    std::uint64_t first_ns = kNever;
    std::uint64_t last_ns = 0;
    std::uint64_t busy_ns = 0;
    const std::vector<pid_t> pids = std::exchange(pids_, {});
    for (std::size_t index = 0; index < pids.size(); index++) {
        int status = 0;
        waitpid(pids[index], &status, 0);
        const Board& board = boards[index];
        if (WIFSIGNALED(status))
            failure_ = fmt::format("job {} was killed by signal {}", index + 1, WTERMSIG(status));
        if (board.error[0] != '\0')
            failure_ = fmt::format("job {}: {}", index + 1, board.error.data());
        if (board.start_ns == 0) continue;
        const std::uint64_t end_ns = board.end_ns != 0 ? board.end_ns : now_ns();
        result.ops += board.ops;
        first_ns = std::min(first_ns, board.start_ns);
        last_ns = std::max(last_ns, end_ns);
        busy_ns += end_ns - board.start_ns;
    }
    if (result.ops > 0 && last_ns > first_ns) {
        result.ops_per_second =
            static_cast<double>(result.ops) * 1e9 / static_cast<double>(last_ns - first_ns);
        result.ns_per_op = static_cast<double>(busy_ns) / static_cast<double>(result.ops);
    }
    return result;
}

}  // namespace systoll
