// I/O through io_uring, which the syscalls do not show.
#include "subjects/charges.h"
#include "subjects/rings/opcodes.h"
#include "subjects/rings/probes.h"
#include "subjects/rings/report.h"
#include "subjects/stored_subject.h"

namespace systoll {
namespace {

// For the short report. A runtime may use a ring for a few chores.
constexpr std::uint64_t kNotableOperations = 100;

constexpr const char* kWhose = "The program whose rings they are.";

// `sum` gives a row's count, errors and bytes. With `served`, they are metrics too.
template <typename Row, typename Sum>
void add_counts(Layout<Row>& layout, const Sum& sum, bool served) {
    const auto metric = [=](const char* name) { return MetricSpec{served ? name : nullptr}; };
    layout
        .add(Field::name("name", "RING-OP", "The io_uring operation.").labelling("operation"),
             [](const Row& row) { return opcode_name(row.opcode); })
        .add(Field::figure("count", "COUNT", "Operations that io_uring completed.")
                 .served(metric("ring_operations_total")),
             [=](const Row& row) { return sum(row, SUM_COUNT, USE_COUNT); })
        .add(Field::figure("errors", "ERRORS", "Those that failed, timed out or were cancelled.")
                 .ranked(3)
                 .served(metric("ring_errors_total")),
             [=](const Row& row) { return sum(row, SUM_ERRORS, USE_ERRORS); })
        .add(Field::figure("bytes", "BYTES", "Bytes that they read or wrote.", Unit::kBytes)
                 .served(metric("ring_io_bytes_total")),
             [=](const Row& row) {
                 const bool moves = (opcode_traits(row.opcode) & OPCODE_MOVES_BYTES) != 0;
                 return moves ? Figure(sum(row, SUM_AMOUNT, USE_BYTES)) : std::nullopt;
             });
}

Field workers_field() {
    return Field::figure("worker_pct", "WORKERS", "The share that was handed to worker threads.",
                         Unit::kPercent)
        .ranked(2);
}

Layout<OperationRow> operation_layout(bool apart) {
    Layout<OperationRow> layout = apart ? by_program<OperationRow>(kWhose) : Layout<OperationRow>();
    add_counts(
        layout,
        [](const OperationRow& row, row_sum sum, use_sum) { return real(row.tally.sums.at(sum)); },
        apart);
    add_percentiles(layout, &OperationRow::tally);
    return layout
        .add(workers_field(),
             [](const OperationRow& row) {
                 return ratio(100, row.handed_over, row.tally.sums[SUM_COUNT]);
             })
        .add(Field::json("untimed"),
             [](const OperationRow& row) { return row.tally.sums[SUM_UNTIMED]; });
}

Layout<RingObjectRow> object_layout() {
    Layout<RingObjectRow> layout = by_program<RingObjectRow>(kWhose);
    layout
        .add(Field::name("", "OBJECT", "The file, or the sockets' address.", Field::Kind::kPath),
             [](const RingObjectRow& row) { return row.object ? row.object->label() : "(other)"; })
        .add(Field::json("object"),
             [](const RingObjectRow& row) { return row.object ? row.object->name : "(other)"; });
    add_counts(
        layout,
        [](const RingObjectRow& row, row_sum, use_sum sum) { return real(row.sums.at(sum)); },
        false);
    return layout.add(
        Field::figure("time_ns", "TIME", "From submission to completion, added up.", Unit::kTime)
            .ranked(1),
        [](const RingObjectRow& row) { return row.sums[USE_WAIT_NS]; });
}

Layout<RingProgramRow> program_layout() {
    return by_program<RingProgramRow>(kWhose)
        .add(Field::figure("operations", "RING-OPS", "Operations that io_uring completed."),
             &RingProgramRow::operations)
        .add(Field::figure("operations_per_crossing", "PER-CALL",
                           "How many for each io_uring_enter.", Unit::kRate),
             [](const RingProgramRow& row) { return ratio(1, row.operations, row.entries); })
        .add(workers_field(),
             [](const RingProgramRow& row) { return ratio(100, row.handed_over, row.operations); })
        .add(Field::figure("worker_cpu_ns", "THEIR-CPU",
                           "CPU time of its workers and SQPOLL threads.", Unit::kTime),
             [](const RingProgramRow& row) {
                 return row.program->costs().usage.value_or(Usage{})[USAGE_WORKER_CPU_NS];
             });
}

std::vector<Table> tables_of(const RingReport& report) {
    const auto notable = static_cast<std::size_t>(std::ranges::count_if(
        report.operations,
        [](const OperationRow& row) { return row.tally.sums[SUM_COUNT] >= kNotableOperations; }));
    constexpr const char* kNone = "No io_uring operation completed in this span.";
    return {
        operation_layout(true)
            .over(report.operations)
            .at("io_uring.by_program")
            .looking({"io_uring operations", "ring operations", briefly_if(notable > 0), "COUNT",
                      kNone, notable}),
        object_layout()
            .over(report.objects)
            .at("io_uring.objects")
            .looking({"io_uring by file and socket", "ring objects", briefly_if(notable > 0),
                      "COUNT", kNone, notable}),
        program_layout()
            .over(report.programs)
            .at("io_uring.programs")
            .looking({"io_uring by program", "ring programs", Shown::kInFull, "RING-OPS", kNone}),
        operation_layout(false).over(report.totals).at("io_uring.operations"),
    };
}

class Rings final : public StoredSubject<RingSample> {
public:
    Rings()
        : StoredSubject(
              "rings",
              {.name = "io_uring", .group = GROUP_IO, .tab = "I/O", .follows_syscalls = true}) {}

    [[nodiscard]] std::shared_ptr<SubjectProbes> load(const Probes& probes) const override {
        return load_ring_probes(probes);
    }

    [[nodiscard]] bool counts_uses_in(row_kind kind) const override { return kind == ROW_RING_USE; }

    [[nodiscard]] bool accepts(RowKey key) const override {
        return call_of(key) == CALL_NONE &&
               detail_of(key) < make_ring_detail(kind_of(key) == ROW_RING ? RING_EVENTS : 1, 0);
    }

    void analyse(const Sample& sample, const View& view, Interval& into) const override {
        report_with(report_rings, sample, view, into);
    }

    [[nodiscard]] Section publish(const Interval& interval) const override {
        const Maybe<RingReport>& report = interval.of<RingReport>();
        if (report) return {tables_of(*report)};
        return {.absences = {{"io_uring", "io_uring", "io_uring operations", report.unavailable}}};
    }
};

}  // namespace

const Subject& rings_subject() {
    static const Rings subject;
    return subject;
}

}  // namespace systoll
