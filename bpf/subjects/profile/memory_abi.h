// Reading a traced process's memory, for logic that the probes and user space share.
//
// The probes send the address of a runtime's record of a function, with a mark: a hash of what
// identifies the function. User space reads the name later, and only if the mark is still the same.
#pragma once

#include "abi.h"

// Each side defines these in its own way. A word that cannot be read is 0.
struct process_memory;
#ifdef __cplusplus
__u64 word_at(const process_memory *memory, __u64 address);
#else
static __u64 word_at(const struct process_memory *memory, __u64 address);
#endif
