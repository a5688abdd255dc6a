// An input is entries as they are before packing: a label, and as many bytes of lines as it says.
// Checksums and compression would otherwise stop every change at the door. A header begins a file.
#include <cstring>

#include "../support/scratch.h"
#include "base/error.h"
#include "history/span_reader.h"
#include "history/writer.h"
#include "render/html.h"
#include "render/json.h"
#include "render/text.h"

namespace systoll {
namespace {

void lay_out(std::string_view input, const test::Scratch& folder) {
    std::vector<std::string> files(1);
    while (input.size() >= sizeof(Label)) {
        Label label;
        std::memcpy(&label, input.data(), sizeof(label));
        const std::string_view lines = input.substr(sizeof(label), label.packed_bytes);
        if (label.series == kHeaderSeries) files.emplace_back();
        files.back() += label.is_thinned <= 1
                            ? pack_entry(label, lines)
                            : std::string(input.substr(0, sizeof(label) + lines.size()));
        input.remove_prefix(sizeof(label) + lines.size());
    }
    for (Label name; const std::string& bytes : files) {
        name.first_ns++;
        test::write_file(folder.path(file_name_for(name)), bytes);
    }
}

void report_on(SpanReader& reader, UnixRange range, std::uint64_t step_ns) {
    reader.choose(range, step_ns);
    HtmlReport page;
    page.timeline = Timeline(range);
    Sample total;
    while (const auto piece = reader.next()) {
        total.extend(piece->sample);
        page.timeline.add(piece->sample, piece->entry->to_unix_ns, {});
    }
    if (total.duration_ns == 0) return;
    page.trace = make_interval(total, {});
    page.trace->span = reader.take_span({});
    (void)(interval_json(*page.trace) + interval_text(*page.trace, {}) + report_html(page));
}

// A refusal is an Error; anything else that escapes is a defect.
bool read_and_continue(std::string_view input) {
    const test::Scratch folder("/dev/shm");
    lay_out(input, folder);
    try {
        SpanReader reader(folder.path());
        const UnixRange all = reader.every_time();
        report_on(reader, all, kNever);
        report_on(reader, {all.from_ns / 2 + all.to_ns / 2, all.to_ns}, 0);
        Sample second;
        second.duration_ns = kSecond;
        HistoryWriter(folder.path(), {.time_ns = kDay}, reader.header()).add(second, all.to_ns);
        return true;
    } catch (const Error&) {
        return false;
    }
}

}  // namespace
}  // namespace systoll

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    systoll::read_and_continue({reinterpret_cast<const char*>(data), size});
    return 0;
}
