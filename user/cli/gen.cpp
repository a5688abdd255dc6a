#include <memory>

#include "base/units.h"
#include "cli/gen.h"
#include "cli/shared_options.h"
#include "gen/scratch.h"
#include "run/gen_runner.h"

namespace systoll {
namespace {

Options variable_options(GenOptions& gen) {
    return {
        count_option("--ops", "Stop after this many operations in each job", gen.ops, 1,
                     GenOptions::kUnlimited),
        time_option("-d,--runtime", "Run for this long", gen.runtime_ns, kMillisecond),
        count_option("--numjobs", "Jobs to run at once (1)", gen.jobs, 1, 4096),
        choice_option("--clock", "How operations are timed", gen.clock,
                      {"none", "vdso", "syscall"}),
    };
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
    return {std::move(name), std::move(summary), variable + options_of(*gen),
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
                            variable_options(*gen),
                            [](std::uint32_t, const Progress&) { return make_null_workload(); });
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
        "meta", "Create, read, stat and delete small files", gen, own + variable_options(*gen),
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
        "mmap", "Map, touch, protect, move and unmap memory", gen, own + variable_options(*gen),
        [mmap](std::uint32_t, const Progress&) { return make_mmap_workload(*mmap); });
}

Command switch_command() {
    const auto gen = untimed_options();
    const auto pin = std::make_shared<bool>(true);
    const Options own{flag("--no-pin", "Let the two processes run on any CPUs", *pin, false)};
    return workload_command("switch", "Pass a byte back and forth between two processes", gen,
                            own + variable_options(*gen), [pin](std::uint32_t, const Progress&) {
                                return make_switch_workload(*pin);
                            });
}

}  // namespace

Options options_of(GenOptions& gen) {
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

Command gen_command() {
    return {
        "gen", "Run a built-in workload, and trace it",
        {},    nullptr,
        false, {null_command(), io_command(), meta_command(), mmap_command(), switch_command()}};
}

}  // namespace systoll
