// Gives each tracing program the id of its tracepoint from the BTF that systoll has read already.
// Left to itself, libbpf reads all of the kernel's anew for every object.
#pragma once

#include <absl/functional/function_ref.h>

#include "trace/kernel_types.h"

struct bpf_object;

namespace systoll {

// Before any object is opened.
void take_over_attach_targets();
// Returns what `load` does. That loads the object, on this thread.
int load_with_targets(bpf_object& object, const KernelTypes& kernel, absl::FunctionRef<int()> load);

}  // namespace systoll
