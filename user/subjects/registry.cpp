#include <array>

#include "core/subject.h"

namespace systoll {

std::span<const Subject* const> subjects() {
    static const std::array all{
#define SUBJECT(name, ...) &name##_subject(),
#include "subject_list.h"
#undef SUBJECT
    };
    return all;
}

const Subject* subject_of(RowKey key) {
    static const auto owners = [] {
        std::array<const Subject*, ROW_KINDS> by_kind{};
#define SUBJECT(name, ...) \
    for (const row_kind kind : {__VA_ARGS__}) by_kind.at(kind) = &name##_subject();
#include "subject_list.h"
#undef SUBJECT
        return by_kind;
    }();
    const std::size_t kind = key >> 16 & 0xffff;
    return kind < owners.size() ? owners[kind] : nullptr;
}

}  // namespace systoll
