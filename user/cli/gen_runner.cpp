#include "cli/gen_runner.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/session.h"
#include "collect/perf_counters.h"
#include "collect/requirements.h"
#include "collect/tracer.h"
#include "gen/crew.h"
#include "report/json.h"
#include "report/text.h"

namespace systoll {
namespace {

constexpr std::uint64_t kDefaultRuntime = 2 * kSecond;
constexpr std::uint64_t kTick = 100 * kMillisecond;

Clock clock_named(const std::string& name) {
    if (name == "none") return Clock::kNone;
    return name == "syscall" ? Clock::kSyscall : Clock::kVdso;
}

const Option& find_variable(const Options& variable, const std::string& name) {
    std::vector<std::string> known;
    for (const Option& option : variable) {
        for (const std::string& spelling : split(option.names, ",")) {
            if (spelling == name || spelling == "--" + name) return option;
        }
        known.push_back(option.names.substr(option.names.rfind("--") + 2));
    }
    throw Error::usage(fmt::format("cannot sweep '{}'", name),
                       "write --sweep OPTION=a,b with one of: " + join(known, " "));
}

SeriesPoint point_of(const Sample& sample) {
    SeriesPoint point;
    if (sample.reclaim) point.kswapd_cpu_ns = report_reclaim(sample).kswapd.cpu_ns;
    if (sample.cache) {
        point.evicted_pages = sample.cache->host[PAGES_EVICTED];
        point.cached_pages = sample.cache->cached_pages;
    }
    return point;
}

int status_after(const WorkloadResult& result) {
    if (!result.failure) return kExitSuccess;
    notify(*result.failure);
    notify("the report covers the work done until then");
    return kExitFailure;
}

}  // namespace

Options GenOptions::variable(const char* ops_names) {
    return {
        count_option(ops_names, "Stop after this many operations in each job", ops, 1, kUnlimited),
        time_option("-d,--runtime", "Run for this long", runtime_ns, kMillisecond),
        count_option("--numjobs", "Jobs to run at once (1)", jobs, 1, 4096),
        choice_option("--clock", "How operations are timed", clock, {"none", "vdso", "syscall"}),
    };
}

Options GenOptions::fixed() {
    return Options{
               text_option("--sweep", "OPTION=A,B", "Compare runs with each value of an option",
                           sweep),
               count_option("--rounds", "Runs of each value in a sweep (3)", rounds, 1, 1000),
               time_option("-i,--interval", "Step of the series over time (1s)", interval_ns,
                           10 * kMillisecond),
               budget_option(budget_pct),
               flag("--no-trace", "Only run the workload; needs no privilege", trace, false),
           } +
           record.options() + output.options();
}

GenRunner::GenRunner(const GenOptions& options, const Options& variable, WorkloadMaker make)
    : options_(options), variable_(variable), make_(std::move(make)) {}

int GenRunner::run() {
    if (options_.time_based && options_.runtime_ns == kNever)
        throw Error::usage("--time_based needs --runtime");
    if (options_.trace) require_tracing("--no-trace runs the workload alone");
    if (!options_.record.path.empty() && !options_.sweep.empty())
        throw Error::usage("--record saves one run, so it cannot go with --sweep");
    options_.record.check_beside(options_.output.path);
    writer_ = options_.record.open({"gen"}, false);
    Output out(options_.output.path, STDOUT_FILENO);
    return options_.sweep.empty() ? run_single(out) : run_sweep(out);
}

int GenRunner::run_single(Output& out) {
    const WorkloadRun run = run_once(*prepare());
    out.write(options_.output.json ? workload_json(run) : workload_text(run, {out.width()}));
    if (writer_) {
        writer_->write(run.result);
        writer_->finish();
    }
    return status_after(run.result);
}

// The variants take turns, so that a change in the machine's speed meets them all alike.
int GenRunner::run_sweep(Output& out) {
    const std::size_t equals = std::min(options_.sweep.find('='), options_.sweep.size());
    Sweep sweep{options_.sweep.substr(0, equals), {}};
    const Option& option = find_variable(variable_, sweep.option);
    for (const std::string& value : split(options_.sweep.substr(equals), "=,")) {
        option.take(value);  // a bad value is found before anything runs
        sweep.variants.push_back({value, {}, std::nullopt});
    }
    if (sweep.variants.empty())
        throw Error::usage("--sweep has no values", "write it like --sweep numjobs=1,2,4");

    const WorkloadResult* failed = nullptr;
    for (std::uint64_t turn = 0;
         turn < options_.rounds * sweep.variants.size() && !interrupted_ && failed == nullptr;
         turn++) {
        SweepVariant& variant = sweep.variants[turn % sweep.variants.size()];
        stage_ = fmt::format("round {} of {}, {}={}: ", turn / sweep.variants.size() + 1,
                             options_.rounds, sweep.option, variant.value);
        if (!variant.unavailable) run_variant(variant, option);
        if (!variant.runs.empty() && variant.runs.back().result.failure)
            failed = &variant.runs.back().result;
    }
    progress_.clear();
    if (std::ranges::all_of(sweep.variants,
                            [](const SweepVariant& variant) { return variant.runs.empty(); })) {
        throw Error(sweep.variants.front().unavailable.value_or("interrupted before any run"));
    }
    out.write(options_.output.json ? sweep_json(sweep) : sweep_text(sweep, out.width()));
    return failed != nullptr ? status_after(*failed) : kExitSuccess;
}

// One that cannot start is listed with the reason, and the others go on.
void GenRunner::run_variant(SweepVariant& variant, const Option& option) {
    option.take(variant.value);
    try {
        variant.runs.push_back(run_once(*prepare()));
    } catch (const Error& error) {
        if (!interrupted_) variant.unavailable = error.with_remedy();
    }
}

std::unique_ptr<Workload> GenRunner::prepare() {
    watch_.forget_tasks();
    return make_(static_cast<std::uint32_t>(options_.jobs), [this](const std::string& text) {
        progress_.show(stage_ + text);
        interrupted_ = watch_.wait_until(0) == Watch::Event::kSignal;
        if (interrupted_) throw Error("interrupted before the workload began");
    });
}

WorkloadRun GenRunner::run_once(Workload& workload) {
    std::uint64_t ops = options_.ops;
    std::uint64_t runtime_ns = options_.runtime_ns;
    if (ops == GenOptions::kUnlimited && runtime_ns == kNever) {
        ops = workload.plan().ops_per_pass.value_or(ops);
        if (ops == GenOptions::kUnlimited) runtime_ns = kDefaultRuntime;
    }
    Crew crew(workload, static_cast<std::uint32_t>(options_.jobs), ops,
              clock_named(options_.clock));
    Targets targets;
    targets.pids = crew.pids();
    targets.budget_pct = options_.budget_pct;
    for (const pid_t pid : targets.pids) watch_.add_process(pid);
    const std::unique_ptr<Tracer> tracer =
        options_.trace ? std::make_unique<Tracer>(targets, false, warn_of_cost) : nullptr;
    progress_.clear();
    if (tracer && !std::exchange(announced_, true)) announce_tracing();

    PerfCounters counters(targets.pids, false, false);
    Sample total;
    std::vector<SeriesPoint> series = follow(crew, tracer.get(), runtime_ns, total);
    WorkloadRun run{crew.finish(), std::nullopt};
    run.result.page_bytes = host_page_bytes();
    run.result.counters = counters.take();
    run.result.counters.task_clock_ns = crew.cpu_ns();
    if (tracer) {
        keep(tracer->finish(), total);
        total.counters = run.result.counters;
        run.trace = make_interval(total, {});
    }
    run.result.series = std::move(series);
    workload.conclude(run.result);
    progress_.clear();
    return run;
}

void GenRunner::keep(const Sample& sample, Sample& total) {
    total.extend(sample);
    if (writer_) writer_->write(sample);
}

// Starts the crew, and returns when it is time to stop it.
std::vector<SeriesPoint> GenRunner::follow(Crew& crew, Tracer* tracer, std::uint64_t runtime_ns,
                                           Sample& total) {
    std::vector<SeriesPoint> series;
    const std::uint64_t start_ns = now_ns();
    crew.start();
    std::uint64_t ops_before = 0;
    for (bool over = false; !over;) {
        const std::uint64_t due_ns =
            std::min(runtime_ns, (series.size() + 1) * options_.interval_ns);
        const Watch::Event event = watch_.wait_until(std::min(start_ns + due_ns, now_ns() + kTick));
        const std::uint64_t elapsed_ns = now_ns() - start_ns;
        const std::uint64_t ops = crew.ops_so_far();
        interrupted_ = event == Watch::Event::kSignal;
        over = event != Watch::Event::kDeadline || elapsed_ns >= runtime_ns || crew.has_failed();
        progress_.show(fmt::format("{}{}, {}", stage_, format_time(static_cast<double>(elapsed_ns)),
                                   plural(ops, "operation")));
        if (!over && elapsed_ns < due_ns) continue;

        const Sample sample = tracer != nullptr ? tracer->take_sample() : Sample{};
        if (tracer != nullptr) keep(sample, total);
        SeriesPoint point = point_of(sample);
        point.end_ns = elapsed_ns;
        point.duration_ns = elapsed_ns - (series.empty() ? 0 : series.back().end_ns);
        point.ops = ops - std::exchange(ops_before, ops);
        series.push_back(point);
        if (writer_) writer_->write(point);
    }
    return series;
}

}  // namespace systoll
