// The probes on io_uring as Linux 6.2 and later take them. See peek.bpf.h.
#define PEEK_BY_CAST
#include "rings.bpf.c"  // NOLINT(bugprone-suspicious-include)
