// Profiles in recordings. store/schema.h describes them.
#pragma once

#include "core/sample.h"
#include "store/decoder.h"
#include "store/encoder.h"

namespace systoll {

void write_profiles(ListEncoder& out, const Sample& sample);
// Takes one line's records, and returns their number. They count once `restore_profiles` has run.
std::size_t read_profiles(Decoder& in, Sample& sample);
// These two are for the line that closes the Sample.
void write_profile_count(Encoder& out, const Sample& sample);
void restore_profiles(Decoder& in, Sample& sample);

}  // namespace systoll
