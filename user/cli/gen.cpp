#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <memory>

#include "base/error.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/session.h"
#include "collect/requirements.h"
#include "collect/tracer.h"
#include "gen/crew.h"
#include "report/json.h"
#include "report/text.h"

namespace systoll {
namespace {

constexpr std::uint64_t kDefaultRuntime = 2 * kSecond;
constexpr std::uint64_t kUnlimited = UINT64_MAX;

// What the workloads have in common.
struct Gen {
    OutputOptions output;
    bool trace = true;
    std::uint64_t jobs = 1;
    std::uint64_t ops = kUnlimited;
    std::uint64_t runtime_ns = kNever;

    Options options(const char* ops_names) {
        return Options{
                   count_option(ops_names, "Stop after this many operations in each job", ops, 1,
                                kUnlimited),
                   time_option("-d,--runtime",
                               "Stop after this long (2s, if there is no other limit)", runtime_ns,
                               kMillisecond),
                   count_option("--numjobs", "Processes to run at once (1)", jobs, 1, 4096),
                   flag("--no-trace", "Only run the workload; needs no privilege", trace, false),
               } +
               output.options();
    }

    [[nodiscard]] std::uint64_t deadline_ns() const {
        if (runtime_ns != kNever) return now_ns() + runtime_ns;
        return ops == kUnlimited ? now_ns() + kDefaultRuntime : kNever;
    }

    void check_privilege() const {
        try {
            if (trace) require_tracing();
        } catch (const Error& error) {
            throw Error(error.what(), error.remedy() + "; --no-trace runs the workload alone");
        }
    }

    [[nodiscard]] int run(const std::function<std::unique_ptr<Workload>()>& make_workload) const {
        check_privilege();
        Output out(output.path, STDOUT_FILENO);
        const std::unique_ptr<Workload> workload = make_workload();
        (void)std::signal(SIGCHLD, SIG_DFL);
        Crew crew(*workload, static_cast<std::uint32_t>(jobs), ops);
        Watch watch;
        Targets targets;
        targets.pids = crew.pids();
        for (const pid_t pid : targets.pids) watch.add_process(pid);
        std::optional<Tracer> tracer;
        if (trace) {
            tracer.emplace(targets, false);
            announce_tracing();
        }

        crew.start();
        watch.wait_until(deadline_ns());
        const WorkloadResult result = crew.finish();
        const Interval interval = tracer ? make_interval(tracer->finish(), {}) : Interval{};
        const Interval* traced = tracer ? &interval : nullptr;
        out.write(output.json ? workload_json(result, traced)
                              : workload_text(result, traced, {out.width()}));
        if (const auto& failure = crew.failure())
            throw Error(*failure, "the report covers the work done until then");
        return kExitSuccess;
    }
};

Command null_command() {
    const auto gen = std::make_shared<Gen>();
    return {"null", "Make null syscalls, which are all crossing", gen->options("--ops"),
            [gen](const Argv&) { return gen->run(make_null_workload); }};
}

Command io_command() {
    const auto gen = std::make_shared<Gen>();
    const auto io = std::make_shared<IoOptions>();
    const char* temporary = secure_getenv("TMPDIR");
    io->directory = temporary != nullptr ? temporary : "/var/tmp";
    const auto engine = [](const std::string& name) {
        if (name != "psync") throw Error::usage("'" + name + "' is not supported", "use psync");
    };
    const Options options{
        text_option("--rw", "PATTERN", "read (the default), write, randread or randwrite",
                    io->pattern),
        size_option("--bs", "Size of one I/O (4k)", io->block_bytes),
        size_option("--size", "Size of the scratch file (64M)", io->file_bytes),
        text_option("--directory", "FOLDER", "Where the scratch file goes ($TMPDIR, or /var/tmp)",
                    io->directory),
        {"--ioengine", "ENGINE", "psync", engine},
    };
    return {"io", "Read or write a scratch file", options + gen->options("--ops,--number_ios"),
            [gen, io](const Argv&) { return gen->run([&] { return make_io_workload(*io); }); }};
}

}  // namespace

Command gen_command() {
    return {"gen", "Run a built-in workload, and trace it", {}, nullptr,
            false, {null_command(), io_command()}};
}

}  // namespace systoll
