// Runs a workload under the tracer: once, or as a sweep.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "gen/workload.h"
#include "run/argv.h"
#include "run/output.h"
#include "run/progress.h"
#include "run/recorder.h"
#include "run/watch.h"

namespace systoll {

class JobPool;
class Tracer;

// What the workloads have in common.
struct GenOptions {
    static constexpr std::uint64_t kUnlimited = UINT64_MAX;

    OutputOptions output;
    RecordOptions record;
    bool full = false;
    bool trace = true;
    double budget_pct = 0;
    std::uint64_t jobs = 1;
    std::uint64_t ops = kUnlimited;
    std::uint64_t runtime_ns = kNever;
    std::uint64_t interval_ns = kSecond;
    std::uint64_t rounds = 3;
    std::string clock = "vdso";
    std::string sweep;
};

// An option that a sweep may vary.
struct Variable {
    std::string names;
    std::function<void(const std::string&)> take;
};

// Makes the workload from the options as they now stand.
using WorkloadMaker = std::function<std::unique_ptr<Workload>(std::uint32_t jobs, const Progress&)>;

class GenRunner {
public:
    // A sweep changes `options`, and what `make` reads, through `variable`.
    GenRunner(const GenOptions& options, std::vector<Variable> variable, WorkloadMaker make);

    int run();

private:
    int run_single(Output& out);
    int run_sweep(Output& out);
    void run_variant(SweepVariant& variant, const Variable& option);
    std::unique_ptr<Workload> prepare();
    WorkloadRun run_once(Workload& workload);
    void keep(const Sample& sample, Sample& total);
    std::vector<SeriesPoint> follow(JobPool& pool, Tracer* tracer, std::uint64_t runtime_ns,
                                    Sample& total);

    const GenOptions& options_;
    std::vector<Variable> variable_;
    WorkloadMaker make_;
    Watch watch_;
    ProgressLine progress_;
    std::unique_ptr<RecordingWriter> writer_;
    std::string stage_;  // which run of a sweep this is
    bool announced_ = false;
    bool interrupted_ = false;
};

}  // namespace systoll
