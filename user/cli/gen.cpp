#include <memory>

#include "base/units.h"
#include "cli/shared_options.h"
#include "gen/io_files.h"
#include "gen/scratch.h"
#include "run/gen_runner.h"

namespace systoll {
namespace {

constexpr std::uint64_t kDeepest = 32768;

Options variable_options(GenOptions& gen, const char* ops_names) {
    return {
        count_option(ops_names, "Stop after this many operations in each job", gen.ops, 1,
                     GenOptions::kUnlimited),
        time_option("-d,--runtime", "Run for this long", gen.runtime_ns, kMillisecond),
        count_option("--numjobs", "Jobs to run at once (1)", gen.jobs, 1, 4096),
        choice_option("--clock", "How operations are timed", gen.clock,
                      {"none", "vdso", "syscall"}),
    };
}

Options fixed_options(GenOptions& gen) {
    return Options{
               text_option("--sweep", "OPTION=A,B", "Compare runs with each value of an option",
                           gen.sweep),
               count_option("--rounds", "Runs of each value in a sweep (3)", gen.rounds, 1, 1000),
               time_option("-i,--interval", "Step of the series over time (1s)", gen.interval_ns,
                           10 * kMillisecond),
               budget_option(gen.budget_pct),
               flag("--no-trace", "Only run the workload; needs no privilege", gen.trace, false),
           } +
           options_of(gen.record) + options_of(gen.output) + Options{full_option(gen.full)};
}

int run_workload(const GenOptions& gen, const Options& options, WorkloadMaker make) {
    std::vector<Variable> variables;
    variables.reserve(options.size());
    for (const Option& option : options) variables.push_back({option.names, option.take});
    return GenRunner(gen, std::move(variables), std::move(make)).run();
}

// `make` keeps alive what `variable` stores into.
Command workload_command(std::string name, std::string summary,
                         const std::shared_ptr<GenOptions>& gen, const Options& variable,
                         const WorkloadMaker& make) {
    return {std::move(name), std::move(summary), variable + fixed_options(*gen),
            [gen, variable, make](const Argv&) { return run_workload(*gen, variable, make); }};
}

// Reading the clock would double the cost of a null call, and add to that of a switch.
std::shared_ptr<GenOptions> untimed_options() {
    auto gen = std::make_shared<GenOptions>();
    gen->clock = "none";
    return gen;
}

Command null_command() {
    const auto gen = untimed_options();
    return workload_command("null", "Make null syscalls, which are all crossing", gen,
                            variable_options(*gen, "--ops"),
                            [](std::uint32_t, const Progress&) { return make_null_workload(); });
}

Options io_pattern_options(IoOptions& io) {
    return {
        choice_option("--readwrite,--rw", "The pattern (read)", io.pattern,
                      {"read", "write", "randread", "randwrite", "rw", "readwrite", "randrw"}),
        size_option("--blocksize,--bs", "Size of one I/O (4k)", io.block_bytes),
        {"--size", "SIZE", "Data for each job (64M, or the whole file); 10xram is ten times memory",
         [&io](const std::string& text) { io.bytes = parse_io_size(text); }},
        count_option("--nrfiles", "Files to spread it over (1)", io.files, 1, 4096),
        count_option("--rwmixread", "Percentage of reads in a mix (50)", io.read_pct, 0, 100),
        flag("--norandommap", "Draw each block at random, not each once a pass", io.random_map,
             false),
        count_option("--randseed", "Seed of the random order (1)", io.seed, 0, UINT64_MAX),
        count_option("--rate_iops", "Most I/Os a second for each job", io.rate_iops, 0,
                     1'000'000'000),
        count_option("--fsync", "Sync after this many writes", io.fsync_every, 0, UINT64_MAX),
        flag("--verify", "Check the data that is read", io.verify),
    };
}

Options io_engine_options(IoOptions& io) {
    const Option submit = count_option("--iodepth_batch,--iodepth_batch_submit",
                                       "I/Os to submit at once (1)", io.submit_batch, 0, kDeepest);
    const Option reap = count_option("--iodepth_batch_complete,--iodepth_batch_complete_min",
                                     "Fewest to reap at once (1)", io.reap_min, 1, kDeepest);
    return {
        choice_option("--ioengine", "How I/O is done (psync)", io.engine,
                      {"psync", "pvsync2", "libaio", "io_uring", "mmap"}),
        count_option("--iodepth", "I/Os under way at once (one batch)", io.depth, 1, kDeepest),
        submit,
        reap,
        count_option("--iodepth_batch_complete_max", "Most to reap at once (the fewest)",
                     io.reap_max, 1, kDeepest),
        {"--batch", "N", "Submit and reap this many at once",
         [submit, reap](const std::string& text) {
             submit.take(text);
             reap.take(text);
         }},
        flag("--sqthread_poll", "Let a kernel thread submit for io_uring (SQPOLL)", io.sq_poll),
    };
}

Options io_cache_options(IoOptions& io) {
    return {
        choice_option("--cache", "Use of the page cache (buffered)", io.cache,
                      {"buffered", "direct", "dontcache", "fadvise"}),
        {"--direct", "0|1", "1 is --cache=direct",
         [&io](const std::string& text) { io.direct = parse_switch(text); }},
        choice_option("--start", "The files' cache at the start (cold)", io.start,
                      {"cold", "warm", "as-is"}),
        {"--invalidate", "0|1", "0 is --start=as-is",
         [&io](const std::string& text) { io.start = parse_switch(text) ? "cold" : "as-is"; }},
        text_option("--directory", "FOLDER", "Where files go ($TMPDIR, or /var/tmp)", io.directory),
    };
}

Options io_fixed_options(IoOptions& io, GenOptions& gen) {
    return {
        {"--filename", "PATH[:PATH]", "Files or devices, shared by the jobs",
         [&io](const std::string& list) {
             for (const std::string& path : split_fio_list(list)) io.filenames.push_back(path);
         }},
        flag("--destroy-data", "Allow writes to an existing file or an unmounted device",
             io.destroy_data),
        flag("--keep", "Keep the named files that systoll creates", io.keep),
        text_option("--name", "NAME", "Name of the job", io.name),
        flag("--time_based", "Accepted: --runtime always runs for that long", gen.time_based),
        {"--group_reporting", "", "Accepted: the jobs are always reported together",
         [](const std::string&) {}},
    };
}

Command io_command() {
    const auto gen = std::make_shared<GenOptions>();
    const auto io = std::make_shared<IoOptions>();
    const Options variable = io_pattern_options(*io) + io_engine_options(*io) +
                             io_cache_options(*io) + variable_options(*gen, "--ops,--number_ios");
    return {"io", "Read and write files or devices, with fio's options",
            variable + io_fixed_options(*io, *gen) + fixed_options(*gen),
            [gen, io, variable](const Argv&) {
                IoFiles files;
                return run_workload(*gen, variable,
                                    [&](std::uint32_t jobs, const Progress& progress) {
                                        return make_io_workload(*io, jobs, files, progress);
                                    });
            }};
}

Command meta_command() {
    const auto gen = std::make_shared<GenOptions>();
    const auto meta = std::make_shared<MetaOptions>();
    meta->directory = temporary_directory();
    const Options own{
        size_option("--size", "Size of each file (3901)", meta->file_bytes),
        count_option("--nrfiles", "Files that each job holds at once (100)", meta->files, 1,
                     10'000'000),
        text_option("--directory", "FOLDER", "Where they go ($TMPDIR, or /var/tmp)",
                    meta->directory),
    };
    return workload_command(
        "meta", "Create, read, stat and delete small files", gen,
        own + variable_options(*gen, "--ops"),
        [meta](std::uint32_t jobs, const Progress&) { return make_meta_workload(*meta, jobs); });
}

Command mmap_command() {
    const auto gen = std::make_shared<GenOptions>();
    const auto mmap = std::make_shared<MmapOptions>();
    const Options own{
        choice_option("--step", "One step alone, or all in turn (all)", mmap->step,
                      {"all", "mmap", "touch", "mprotect", "mremap", "munmap"}),
        count_option("--pages", "Size of the region (16)", mmap->pages, 1, 1 << 20),
    };
    return workload_command(
        "mmap", "Map, touch, protect, move and unmap memory", gen,
        own + variable_options(*gen, "--ops"),
        [mmap](std::uint32_t, const Progress&) { return make_mmap_workload(*mmap); });
}

Command switch_command() {
    const auto gen = untimed_options();
    const auto pin = std::make_shared<bool>(true);
    const Options own{flag("--no-pin", "Let the two processes run on any CPUs", *pin, false)};
    return workload_command(
        "switch", "Pass a byte back and forth between two processes", gen,
        own + variable_options(*gen, "--ops"),
        [pin](std::uint32_t jobs, const Progress&) { return make_switch_workload(jobs, *pin); });
}

}  // namespace

Command gen_command() {
    return {
        "gen", "Run a built-in workload, and trace it",
        {},    nullptr,
        false, {null_command(), io_command(), meta_command(), mmap_command(), switch_command()}};
}

}  // namespace systoll
