// The operations of Linux AIO. The probe on the return of io_submit counts them.
#include "base/error.h"
#include "subjects/charges.h"
#include "subjects/stored_subject.h"
#include "trace/subject_probes.h"

namespace systoll {
namespace {

// By opcode. The last is for a request that could not be read.
constexpr std::array kOperations{"read", "write", "fsync", "fdatasync", "op_4",
                                 "poll", "nop",   "readv", "writev",    "(unknown)"};
constexpr std::uint64_t kNotableOperations = 100;

struct AioSample : InRows {};

struct AioRow {
    const ProgramRow* program = nullptr;
    std::string_view name;
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
};

struct AioReport {
    std::vector<AioRow> rows;  // the most operations first
};

AioReport report_aio(const Sample& sample, const View& /*view*/, const Interval& interval) {
    AioReport report;
    for (const ProgramRow& program : interval.programs) {
        std::map<std::uint32_t, AioRow> rows;
        for_each_row(sample, program, ROW_AIO, [&](RowKey key, const Tally& tally) {
            AioRow& row = rows[detail_of(key)];
            row = {&program, kOperations.at(detail_of(key)), row.count + tally.sums[SUM_COUNT],
                   row.bytes + tally.sums[SUM_AMOUNT]};
        });
        for (const auto& [opcode, row] : rows) report.rows.push_back(row);
    }
    std::ranges::sort(report.rows, std::greater{}, &AioRow::count);
    return report;
}

Table table_of(const AioReport& report) {
    const auto notable = static_cast<std::size_t>(std::ranges::count_if(
        report.rows, [](const AioRow& row) { return row.count >= kNotableOperations; }));
    return by_program<AioRow>("The program that submitted them.")
        .add(Field::name("name", "AIO-OP", "The Linux AIO operation.").labelling("operation"),
             &AioRow::name)
        .add(Field::figure("count", "COUNT", "Operations that io_submit accepted.")
                 .served({"aio_operations_total"}),
             &AioRow::count)
        .add(
            Field::figure("bytes", "BYTES", "Bytes that they asked to read or write.", Unit::kBytes)
                .served({"aio_bytes_total"}),
            &AioRow::bytes)
        .over(report.rows)
        .at("aio")
        .looking({"Linux AIO", "AIO", briefly_if(notable > 0), "COUNT",
                  "No AIO was submitted in this span.", notable});
}

class Aio final : public StoredSubject<AioSample> {
public:
    Aio()
        : StoredSubject("aio", {.group = GROUP_SYSCALLS, .tab = "I/O", .follows_syscalls = true}) {}

    [[nodiscard]] std::shared_ptr<SubjectProbes> load(const Probes& probes) const override {
        if (probes.wanted().io == 0) throw Error("turned off by --no-io");
        return std::make_shared<NoProbes<AioSample>>();
    }

    [[nodiscard]] bool accepts(RowKey key) const override {
        return call_of(key) == CALL_NONE && detail_of(key) < kOperations.size();
    }

    void analyse(const Sample& sample, const View& view, Interval& into) const override {
        report_with(report_aio, sample, view, into);
    }

    [[nodiscard]] Section publish(const Interval& interval) const override {
        const Maybe<AioReport>& report = interval.of<AioReport>();
        if (report) return {{table_of(*report)}};
        return {.absences = {{"aio", "aio", "AIO operations", report.unavailable}}};
    }
};

}  // namespace

const Subject& aio_subject() {
    static const Aio subject;
    return subject;
}

}  // namespace systoll
