// Turns Samples into the JSON lines that recordings and histories hold.
#pragma once

#include <cstdint>
#include <string>

#include "store/baseline.h"
#include "store/encoder.h"

namespace systoll {

class LineEncoder {
public:
    explicit LineEncoder(bool numbered) : numbered_(numbered) {}

    static std::string header_line(const char* format, std::uint64_t version,
                                   const RecordingHeader& header);
    // Unless `full`, they leave out what the Samples since the last full one have told.
    std::string lines_of(const Sample& sample, bool full);

    template <typename Value>
    std::string line_of(const char* type, const Value& value) {
        return line(type, [&](JsonWriter& json) { Encoder(json).fields_of(value); });
    }

private:
    std::string line(const char* type, const ListEncoder::Body& body);

    bool numbered_;
    std::uint64_t lines_ = 1;  // the header is the first
    Baseline baseline_;
};

}  // namespace systoll
