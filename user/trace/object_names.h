// Turns what the probes know of an object into its name.
#pragma once

#include "core/object.h"
#include "trace/futex_names.h"

namespace systoll {

ObjectRef object_in(const name_message& message, FutexNames& futexes);
ObjectRef socket_in(const name_message& message);
// For a wait.
ObjectRef with_waker(const ObjectRef& object, const waker& by);
// For an id without ID_HASHED.
ObjectRef special_object(std::uint64_t id);

}  // namespace systoll
