#include <sched.h>

#include "base/error.h"
#include "base/fd.h"
#include "gen/workload.h"

namespace systoll {
namespace {

// The pairs take the allowed CPUs in turn.
void pin_to_nth_cpu(std::uint32_t nth) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
        throw Error::system("cannot list the CPUs", errno, "use --no-pin");
    nth %= CPU_COUNT(&allowed);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &allowed) && nth-- != 0) CPU_CLR(cpu, &allowed);
    }
    if (sched_setaffinity(0, sizeof(allowed), &allowed) != 0)
        throw Error::system("cannot choose a CPU", errno, "use --no-pin");
}

// Process 2N serves, and process 2N+1 returns.
class SwitchWorkload final : public Workload {
public:
    explicit SwitchWorkload(bool pin) : pin_(pin) {}

    [[nodiscard]] Plan plan() const override {
        return {"switch",
                pin_ ? "a byte back and forth between two processes on one CPU"
                     : "a byte back and forth between two processes",
                {"round_trip"},
                2};
    }

    // Each process's end to read from, and then its end to write to.
    [[nodiscard]] std::vector<Fd> open_files(std::uint32_t /*job*/) const override {
        Pipe there;
        Pipe back;
        std::vector<Fd> ends;
        for (Fd* end : {&back.reader, &there.reader, &there.writer, &back.writer})
            ends.push_back(std::move(*end));
        return ends;
    }

    void set_up(Job& job) override {
        if (pin_) pin_to_nth_cpu(job.index() / 2);
    }

    void run(Job& job) override {
        if (job.index() % 2 == 1) {
            while (receive(job) == kBall) send(job, kBall);
            return;
        }
        for (; job.wants_more(); job.count_op()) {
            job.timed(0, [&] {
                send(job, kBall);
                receive(job);
            });
        }
        send(job, kGoodbye);
    }

private:
    static constexpr char kBall = 'o';
    static constexpr char kGoodbye = '.';

    static void send(Job& job, char byte) {
        if (job.call(SYS_write, job.files()[2 + job.index() % 2].get(), &byte, 1UL) != 1)
            throw Error::system("write to the pipe");
    }

    static char receive(Job& job) {
        char byte = 0;
        if (job.call(SYS_read, job.files()[job.index() % 2].get(), &byte, 1UL) != 1)
            throw Error::system("read from the pipe");
        return byte;
    }

    bool pin_;
};

}  // namespace

std::unique_ptr<Workload> make_switch_workload(bool pin) {
    return std::make_unique<SwitchWorkload>(pin);
}

}  // namespace systoll
