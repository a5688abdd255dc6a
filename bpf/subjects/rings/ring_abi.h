// What the probes and user space share about io_uring.
#pragma once

#include "abi.h"

// The detail of a ROW_RING is an event and an opcode, and that of a ROW_RING_USE an opcode.
enum ring_event { RING_COMPLETION, RING_HANDED_OVER, RING_EVENTS };

enum {
    RING_OPCODES = 256,
    OPCODE_UNKNOWN = RING_OPCODES - 1,  // a completion that belongs to no request that was seen
};

enum opcode_trait {
    OPCODE_MOVES_BYTES = 1 << 0,
    OPCODE_REPEATS = 1 << 1,  // it can be multishot
};

ABI_INLINE __u32 make_ring_detail(__u32 event, __u32 opcode) {
    return event * RING_OPCODES + opcode;
}
