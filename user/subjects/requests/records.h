// How a recording keeps the endpoints. store/schema.h describes it.
#pragma once

#include "store/decoder.h"
#include "store/encoder.h"
#include "subjects/requests/sample.h"

namespace systoll {

void write_endpoints(ListEncoder& out, const Sample& sample);
// Returns how many records the line had.
std::size_t read_endpoints(Decoder& in, Sample& sample);

}  // namespace systoll
