// Kernel time outside any call, and the faults on mapped files.
#include "subjects/charges.h"
#include "subjects/faults/probes.h"
#include "subjects/faults/report.h"
#include "subjects/stored_subject.h"

namespace systoll {
namespace {

// For the short report: of the active time, and of the span.
constexpr double kNotableShare = 0.2;
constexpr double kNotableShareOfSpan = 0.05;

Value sampled(const ProgramRow& program, const Figure& ns) {
    if (!ns) return {};
    return Number{*whole(ns), (*program.costs().usage)[USAGE_SAMPLES] < kFewCalls};
}

Layout<OutsideRow> program_layout() {
    const auto cpu_in = [](usage_field samples) {
        return [=](const OutsideRow& row) {
            return sampled(*row.program, row.program->costs().sampled_ns(samples));
        };
    };
    const auto usage_of = [](const OutsideRow& row) {
        return row.program->costs().usage.value_or(Usage{});
    };
    return by_program<OutsideRow>("The program that was in the kernel, but in no call.")
        .add(Field::figure("faults", "FAULTS", "Page faults, those within calls included.")
                 .ranked(1),
             [=](const OutsideRow& row) {
                 return usage_of(row)[USAGE_MINOR_FAULTS] + usage_of(row)[USAGE_MAJOR_FAULTS];
             })
        .add(
            Field::figure("fault_cpu_ns", "FAULT-CPU",
                          "CPU time in page faults; sampled at the scheduler's ticks.", Unit::kTime)
                .served({"fault_cpu_seconds_total"}),
            cpu_in(USAGE_FAULT_SAMPLES))
        .add(
            Field::figure("fault_wait_ns", "FAULT-WAIT", "Time asleep in page faults.", Unit::kTime)
                .served({"fault_wait_seconds_total"}),
            &OutsideRow::fault_wait_ns)
        .add(Field::figure("exit_cpu_ns", "EXIT-CPU",
                           "CPU time in exiting; sampled at the scheduler's ticks.", Unit::kTime)
                 .served({"exit_cpu_seconds_total"}),
             cpu_in(USAGE_EXIT_SAMPLES))
        .add(Field::figure("exit_wait_ns", "EXIT-WAIT", "Time asleep in exiting.", Unit::kTime)
                 .ranked(2)
                 .served({"exit_wait_seconds_total"}),
             &OutsideRow::exit_wait_ns)
        .add(Field::figure("worker_cpu_ns", "WORKERS",
                           "CPU time of the threads that io_uring or vhost runs for it.",
                           Unit::kTime)
                 .served({"worker_cpu_seconds_total"}),
             [=](const OutsideRow& row) { return usage_of(row)[USAGE_WORKER_CPU_NS]; });
}

Layout<MappingRow> mapping_layout() {
    const auto sum = [](int which) {
        return [=](const MappingRow& row) { return row.sums.at(which); };
    };
    return by_program<MappingRow>("The program that faulted.")
        .add(Field::name("name", "MAPPED FILE", "The file behind the pages.", Field::Kind::kPath),
             [](const MappingRow& row) { return row.file ? row.file->name : "(other)"; })
        .add(Field::figure("faults", "FAULTS", "Page faults on it."), sum(USE_COUNT))
        .add(Field::figure("read_bytes", "READ", "What they read from storage.", Unit::kBytes),
             sum(MAPPING_READ_BYTES))
        .add(Field::figure("touched_bytes", "TOUCHED",
                           "The pages that they asked for, or that a scan passed; an estimate.",
                           Unit::kBytes),
             sum(MAPPING_TOUCHED_BYTES))
        .add(Field::figure("cpu_ns", "CPU", "Their CPU time; sampled.", Unit::kTime).ranked(1),
             [](const MappingRow& row) { return sampled(*row.program, row.cpu_ns); })
        .add(Field::figure("wait_ns", "WAIT", "Their time asleep.", Unit::kTime),
             &MappingRow::wait_ns);
}

template <typename Row>
Table::Look look_of(const Interval& interval, const std::vector<Row>& rows, Table::Look look) {
    const double least_ns = std::max(kNotableShare * interval.total.active_ns(),
                                     kNotableShareOfSpan * real(interval.duration_ns));
    look.notable_rows =
        std::ranges::count_if(rows, [=](const Row& row) { return row.time_ns() >= least_ns; });
    look.shown = briefly_if(look.notable_rows > 0);
    return look;
}

class Faults final : public StoredSubject<FaultSample> {
public:
    Faults()
        : StoredSubject("faults", {.name = "page faults",
                                   .group = GROUP_FAULTS,
                                   .tab = "I/O",
                                   .counts_uses = true,
                                   .follows_syscalls = true}) {}

    [[nodiscard]] std::shared_ptr<SubjectProbes> load(const Probes& probes) const override {
        return load_fault_probes(probes);
    }

    [[nodiscard]] bool accepts(RowKey key) const override {
        return call_of(key) == CALL_NONE && detail_of(key) == 0;
    }

    void prepare(Costs& blank, const Sample& sample) const override {
        blank.samples_ticks = static_cast<bool>(sample.of<FaultSample>());
    }

    void analyse(const Sample& sample, const View& view, Interval& into) const override {
        report_with(report_faults, sample, view, into);
    }

    [[nodiscard]] Section publish(const Interval& interval) const override {
        const Maybe<FaultReport>& report = interval.of<FaultReport>();
        Section section{.absences = {{"outside_calls", "outside_calls", "time in faults or exit",
                                      report ? "" : report.unavailable},
                                     {"mapped_files", "mapped_files", "faults by file",
                                      report ? report->no_files : report.unavailable,
                                      report ? Shown::kInFull : Shown::kNever}}};
        if (!report) return section;
        section.tables.push_back(
            program_layout()
                .over(report->programs)
                .at("outside_calls")
                .looking(look_of(interval, report->programs,
                                 {.title = "Faults, exit and workers",
                                  .group = "faults",
                                  .sorted_by = "FAULT-CPU",
                                  .when_empty = "No tick or wait fell in a fault or an exit."})));
        if (report->no_files.empty())
            section.tables.push_back(
                mapping_layout()
                    .over(report->mappings)
                    .at("mapped_files")
                    .looking(look_of(interval, report->mappings,
                                     {.title = "Faults on mapped files",
                                      .group = "mapped files",
                                      .sorted_by = "FAULTS",
                                      .when_empty = "No fault on a file in this span."})));
        return section;
    }
};

}  // namespace

const Subject& faults_subject() {
    static const Faults subject;
    return subject;
}

}  // namespace systoll
