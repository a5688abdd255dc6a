// What the probes and user space share about events that make a guest exit.
#pragma once

#include "abi.h"

enum exit_proxy { PROXY_TIMER_WRITE, PROXY_IPI_WRITE, PROXY_REMOTE_TLB_FLUSH, EXIT_PROXIES };
