#include "store/line_encoder.h"

#include "core/subject.h"
#include "store/use_records.h"

namespace systoll {

std::string LineEncoder::header_line(const char* format, std::uint64_t version,
                                     const RecordingHeader& header) {
    JsonWriter json;
    json.object([&] {
        json.field("format", format);
        json.field("version", version);
        Encoder(json).fields_of(header);
    });
    return json.finish();
}

std::string LineEncoder::line(const char* type, const ListEncoder::Body& body) {
    JsonWriter json;
    json.object([&] {
        json.field("type", type);
        if (numbered_) json.field(kLineKey, ++lines_);
        body(json);
    });
    return json.finish();
}

std::string LineEncoder::lines_of(const Sample& sample, bool full) {
    if (full) baseline_.forget();
    const SampleFrame frame{full, baseline_.step_to(sample)};
    std::string lines;
    ListEncoder lists([&](const ListEncoder::Body& body) { lines += line("part", body); });
    lists.list("tasks", baseline_.changes_in(sample, frame.step_ns));
    lists.list("uses", use_records_of(sample));
    for (const Subject* subject : subjects()) subject->write_lists(lists, sample);
    lines += line("sample", [&](JsonWriter& json) {
        Encoder out(json);
        out.fields_of(frame);
        out.fields_of(sample);
        for (const Subject* subject : subjects()) subject->write(out, sample);
    });
    return lines;
}

}  // namespace systoll
