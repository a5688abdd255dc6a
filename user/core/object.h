// An object is what a call was made on: a file, a socket, or a path that was looked up. A use is
// one process's calls of one kind on one object.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "core/tally.h"
#include "use_abi.h"

namespace systoll {

// Two with the same kind, name and side are the same object.
struct Object {
    std::string kind;
    std::string name;
    std::string side;      // of a socket: "listener", "peer" or empty
    bool partial = false;  // the start of its path is missing
    std::uint64_t hash = 0;
};

// Null stands for "other": all the objects that have no row of their own.
using ObjectRef = std::shared_ptr<const Object>;

inline ObjectRef make_object(std::string kind, std::string name, std::string side = "",
                             bool partial = false) {
    const std::hash<std::string> hash_of;
    const std::uint64_t hash = hash_of(name) + 3 * hash_of(kind) + 5 * hash_of(side);
    return std::make_shared<const Object>(
        Object{std::move(kind), std::move(name), std::move(side), partial, hash});
}

inline std::uint64_t hash_of(const ObjectRef& object) {
    return object ? object->hash : 0;
}

using UseSums = std::array<std::uint64_t, USE_SUMS>;

struct Use {
    ObjectRef object;
    UseSums sums{};
};

// By the object's hash, and a key like a row's.
using Uses = std::map<std::pair<std::uint64_t, RowKey>, Use>;

}  // namespace systoll
