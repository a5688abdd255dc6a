// What the probes and user space share about block devices.
#pragma once

#include "abi.h"

// A ROW_DEVICE has the call that made the requests. Its SUM_SPENT_NS is their time in the device,
// and its SUM_RUNNABLE_NS that in the queue. SUM_BLOCKED_NS is the time in which a thread had any
// in the device, and SUM_RESTARTS counts the requests that io.max held back.
enum request_kind { REQUEST_READ, REQUEST_WRITE, REQUEST_FLUSH, REQUEST_OTHER, REQUEST_KINDS };

enum { DEVICE_BITS = 30 };  // no major number needs more

ABI_INLINE __u32 make_device_detail(__u32 kind, __u32 device) {
    return kind << DEVICE_BITS | device;
}
