#include "store/use_records.h"

#include "base/error.h"
#include "core/subject.h"
#include "core/uses.h"

namespace systoll {

std::vector<UseRecord> use_records_of(const Sample& sample) {
    std::vector<UseRecord> records;
    records.reserve(count_uses(sample));
    for (const auto& [id, process] : sample.processes) {
        for (const auto& [key, use] : process.uses)
            records.push_back({id, key.second, *use.object, use.sums});
    }
    return records;
}

void restore_uses(std::vector<UseRecord> records, Sample& into) {
    for (auto& [process, key, object, sums] : records) {
        const Subject* subject = subject_of(key);
        if (subject == nullptr) continue;  // a later release recorded it
        if (!is_use(key) || !subject->accepts(key))
            throw Error("an object's row is of no known syscall");
        if (object.waker.kind > WAKER_THREAD) object.waker = {};  // a later release recorded it
        add_use(into.processes[process], key, make_object(std::move(object)), sums);
    }
}

}  // namespace systoll
