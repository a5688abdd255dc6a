// Decodes the entries of a history. Each of these throws at damage.
#pragma once

#include <optional>

#include "history/catalog.h"
#include "history/finding_record.h"
#include "store/line_decoder.h"

namespace systoll {

class EntryReader {
public:
    // Quickest for those of one file, in order.
    Sample sample_in(const Entry& entry);
    // Of the host as it was when the entry was written.
    const RecordingHeader& header_of(const Entry& entry);
    FindingRecord finding_in(const Entry& entry);

private:
    Sample decode(const Entry& entry);

    LineDecoder decoder_;
    const Entry* last_ = nullptr;  // that the decoder has seen
    const HistoryFile* header_file_ = nullptr;
    RecordingHeader header_;
};

}  // namespace systoll
