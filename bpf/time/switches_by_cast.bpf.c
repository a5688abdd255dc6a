// The probes on wake-ups as Linux 6.2 and later take them. See peek.bpf.h.
#define PEEK_BY_CAST
#include "switches.bpf.c"  // NOLINT(bugprone-suspicious-include)
