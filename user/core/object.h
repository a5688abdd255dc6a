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

// Who ended a wait.
struct Waker {
    std::uint32_t kind = WAKER_UNKNOWN;
    std::uint32_t pid = 0;
    std::string comm;
};

// Two with the same kind, name and side are the same object. That of a wait may have no kind or
// name, and has the waker too: the waits that each one ended are a use of their own.
struct Object {
    std::string kind;
    std::string name;
    std::string side;      // of a socket: "listener", "peer" or empty
    bool partial = false;  // the start of its path is missing
    Waker waker = {};
    std::uint64_t hash = 0;
    std::uint64_t size = 0;  // of a file, when it was first used

    // For people.
    [[nodiscard]] std::string label() const {
        return side.empty() ? name : kind + (side == "peer" ? " to " : " at ") + name;
    }
};

// Null stands for "other": all the objects that have no row of their own.
using ObjectRef = std::shared_ptr<const Object>;

inline std::uint64_t hash_of(const std::string& kind, const std::string& name,
                             const std::string& side) {
    const std::hash<std::string> hash;
    return hash(name) + 3 * hash(kind) + 5 * hash(side);
}

inline ObjectRef make_object(Object object) {
    const Waker& waker = object.waker;
    object.hash =
        hash_of(object.kind, object.name, object.side) +
        (std::hash<std::string>{}(waker.comm) | 1) * (4 * std::uint64_t{waker.pid} + waker.kind);
    return std::make_shared<const Object>(std::move(object));
}

inline ObjectRef make_object(std::string kind, std::string name, std::string side = "",
                             bool partial = false) {
    return make_object({std::move(kind), std::move(name), std::move(side), partial});
}

inline std::uint64_t hash_of(const ObjectRef& object) {
    return object ? object->hash : 0;
}

// Null unless it has a kind: that of a wait may have only the waker.
inline ObjectRef named(const ObjectRef& object) {
    return object && !object->kind.empty() ? object : nullptr;
}

inline std::uint64_t name_hash_of(const ObjectRef& object) {
    return named(object) ? hash_of(object->kind, object->name, object->side) : 0;
}

using UseSums = std::array<std::uint64_t, USE_SUMS>;

struct Use {
    ObjectRef object;
    UseSums sums{};
};

// By the object's hash, and a key like a row's.
using Uses = std::map<std::pair<std::uint64_t, RowKey>, Use>;

}  // namespace systoll
