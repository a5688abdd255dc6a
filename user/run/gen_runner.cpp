#include "run/gen_runner.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "gen/job_pool.h"
#include "gen/report.h"
#include "gen/series.h"
#include "host/perf_counters.h"
#include "host/requirements.h"
#include "run/session.h"
#include "subjects/cache/sample.h"
#include "subjects/reclaim/report.h"
#include "trace/tracer.h"

namespace systoll {
namespace {

constexpr std::uint64_t kDefaultRuntime = 2 * kSecond;
constexpr std::uint64_t kTick = 100 * kMillisecond;

const Variable& find_variable(const std::vector<Variable>& variable, const std::string& name) {
    std::vector<std::string> known;
    for (const Variable& option : variable) {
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
    if (const auto& reclaim = sample.of<ReclaimSample>())
        point.kswapd_cpu_ns = reclaim->kswapd_cpu_ns();
    if (const auto& cache = sample.of<CacheSample>()) {
        point.evicted_pages = cache->host[PAGES_EVICTED];
        point.cached_pages = cache->cached_pages;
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

GenRunner::GenRunner(const GenOptions& options, std::vector<Variable> variable, WorkloadMaker make)
    : options_(options), variable_(std::move(variable)), make_(std::move(make)) {}

int GenRunner::run() {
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
    out.write(options_.output.json ? workload_json(run)
                                   : workload_text(run, {out.width(), {}, options_.full}));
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
    const Variable& option = find_variable(variable_, sweep.option);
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
void GenRunner::run_variant(SweepVariant& variant, const Variable& option) {
    option.take(variant.value);
    try {
        variant.runs.push_back(run_once(*prepare()));
    } catch (const Error& error) {
        if (!interrupted_) variant.unavailable = error.with_remedy();
    }
}

std::unique_ptr<Workload> GenRunner::prepare() {
    return make_(static_cast<std::uint32_t>(options_.jobs), [this](const std::string& text) {
        progress_.show(stage_ + text);
        interrupted_ = watch_.wait_until(0) == Watch::Event::kSignal;
        if (interrupted_) throw Error("interrupted before the workload began");
    });
}

WorkloadRun GenRunner::run_once(Workload& workload) {
    const Workload::Plan plan = workload.plan();
    const bool has_end = !plan.jobs.empty() || options_.ops != GenOptions::kUnlimited ||
                         options_.runtime_ns != kNever;
    const std::uint64_t runtime_ns = has_end ? options_.runtime_ns : kDefaultRuntime;
    JobPool pool(workload,
                 !plan.jobs.empty()
                     ? plan.jobs
                     : std::vector(options_.jobs,
                                   JobPlan{plan.name, clock_named(options_.clock), options_.ops}));
    Targets targets;
    targets.pids = pool.pids();
    targets.budget_pct = options_.budget_pct;
    const std::unique_ptr<Tracer> tracer =
        options_.trace ? std::make_unique<Tracer>(targets, false, warn_of_cost) : nullptr;
    progress_.clear();
    if (tracer && !std::exchange(announced_, true)) announce_tracing();

    PerfCounters counters(targets.pids, false, false);
    Sample total;
    std::vector<SeriesPoint> series = follow(pool, tracer.get(), runtime_ns, total);
    WorkloadRun run{pool.finish(), std::nullopt};
    run.result.page_bytes = host_page_bytes();
    run.result.counters = counters.take();
    run.result.counters.task_clock_ns = pool.cpu_ns();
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

// Starts the jobs, and returns when it is time to stop it.
std::vector<SeriesPoint> GenRunner::follow(JobPool& pool, Tracer* tracer, std::uint64_t runtime_ns,
                                           Sample& total) {
    Series series(options_.interval_ns, [this](const SeriesPoint& point) {
        if (writer_) writer_->write(point);
    });
    const std::uint64_t start_ns = now_ns();
    std::uint64_t tick_ns = kTick;
    for (bool over = false; !over;) {
        const std::uint64_t due_ns = std::min(runtime_ns, series.due_ns());
        interrupted_ =
            watch_.wait_until(std::min(start_ns + std::min(due_ns, tick_ns), pool.tend()),
                              pool.exits_fd()) == Watch::Event::kSignal;
        pool.collect();
        const std::uint64_t elapsed_ns = now_ns() - start_ns;
        over = interrupted_ || elapsed_ns >= runtime_ns || pool.is_over();
        if (elapsed_ns >= tick_ns) {
            tick_ns = elapsed_ns + kTick;
            progress_.show(fmt::format("{}{}, {}", stage_, format_time(real(elapsed_ns)),
                                       plural(pool.ops_so_far(), "operation")));
        }
        if (!over && elapsed_ns < due_ns) continue;

        const std::uint64_t ops = pool.ops_so_far();
        const Sample sample = tracer != nullptr ? tracer->take_sample() : Sample{};
        if (tracer != nullptr) keep(sample, total);
        series.add(point_of(sample), elapsed_ns, ops);
    }
    return series.finish();
}

}  // namespace systoll
