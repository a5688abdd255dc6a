// Every subject, with the kinds of row that it counts in. The name is that of its folder.
// Recordings keep the kinds by position, so a new line goes at the end.
SUBJECT(syscalls, ROW_SYSCALL)
SUBJECT(cache, ROW_PAGES)
SUBJECT(reclaim, ROW_STALL)
SUBJECT(traps, ROW_PROXY)
SUBJECT(xen, ROW_XEN_OPERATION, ROW_XEN_EVENT)
SUBJECT(kvm, ROW_KVM_EXIT, ROW_KVM_HYPERCALL)
SUBJECT(inspect, ROW_SLOW_CALL)
SUBJECT(objects, ROW_OBJECT, ROW_PATH)
SUBJECT(waits, ROW_WAIT)
