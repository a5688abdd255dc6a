// The base of a subject that keeps `Data` in each Sample, under one key of a recording.
//
// `Data` has `extend(const Data& later)` and a `describe`; see store/schema.h. A subject whose
// counts are all in rows derives an empty one from InRows, which says only that it was traced.
#pragma once

#include "core/subject.h"
#include "store/decoder.h"
#include "store/encoder.h"

namespace systoll {

template <typename Data>
void extend_part(Sample& into, const Sample& later) {
    const Maybe<Data>& more = later.of<Data>();
    if (!more && more.unavailable.empty()) return;
    Maybe<Data>& known = into.of<Data>();
    if (known && more) {
        known.data->extend(*more);
    } else {
        known = more;
    }
}

template <typename Data>
class StoredSubject : public Subject {
public:
    StoredSubject(const char* key, About about) : Subject(about), key_(key) {}

    void excuse(Sample& sample, const std::string& reason) const override {
        sample.of<Data>().unavailable = reason;
    }
    void extend(Sample& into, const Sample& later) const override {
        extend_part<Data>(into, later);
    }
    void write(Encoder& out, const Sample& sample) const override {
        out.field(key_, sample.of<Data>());
    }
    void read(Decoder& in, Sample& sample) const override { in.field(key_, sample.of<Data>()); }

protected:
    // Gives the interval its `Report`, or the reason why the Sample has nothing to make one of.
    template <typename Report>
    static void report_with(Report (*make)(const Sample&, const View&, const Interval&),
                            const Sample& sample, const View& view, Interval& into) {
        const Maybe<Data>& traced = sample.of<Data>();
        Maybe<Report>& report = into.of<Report>();
        if (traced) {
            report.data = make(sample, view, into);
        } else {
            report.unavailable =
                traced.unavailable.empty() ? "they were not recorded" : traced.unavailable;
        }
    }

private:
    const char* key_;
};

}  // namespace systoll
