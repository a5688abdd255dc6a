#include "history/entry_reader.h"

#include "store/decoder.h"
#include "store/migration.h"

namespace systoll {

Sample EntryReader::sample_in(const Entry& entry) {
    const std::uint64_t page_bytes = header_of(entry).host.page_bytes;
    const Entry* const first = &entry.file->entries.at(1);
    const Entry* next = &entry;
    while (next->is_full == 0 && next - 1 != last_) {
        if (next == first) throw Error("it needs an entry that is missing");
        next--;
    }
    for (; next != &entry; next++) decode(*next);
    Sample sample = decode(entry);
    migrate(sample, entry.version);
    sample.page_bytes = page_bytes;
    return sample;
}

Sample EntryReader::decode(const Entry& entry) {
    last_ = nullptr;
    decoder_.drop_parts();
    const std::string lines = entry.lines();
    for (std::string_view rest = lines; !rest.empty();) {
        const std::string_view line = rest.substr(0, rest.find('\n'));
        rest.remove_prefix(std::min(rest.size(), line.size() + 1));
        const JsonValue json = decoder_.parse(line);
        if (json.text_of("type") == "part") decoder_.add_part(json, line.size());
        if (json.text_of("type") != "sample") continue;
        Sample sample = decoder_.close_sample(json);
        last_ = &entry;
        return sample;
    }
    throw Error("it holds no sample");
}

const RecordingHeader& EntryReader::header_of(const Entry& entry) {
    if (entry.file != header_file_)
        header_ = LineDecoder::header_in(decoder_.parse(entry.file->entries.front().lines()));
    header_file_ = entry.file;
    return header_;
}

FindingRecord EntryReader::finding_in(const Entry& entry) {
    FindingRecord record;
    Decoder(decoder_.parse(entry.lines())).fields_of(record);
    return record;
}

}  // namespace systoll
