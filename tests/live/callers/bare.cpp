// Built without .eh_frame, with and without frame pointers. Either way the kernel starts it with a
// zero in that register.
#include <unistd.h>

extern "C" {

[[gnu::noinline]] void ask_for_parent() {
    getppid();
    asm volatile("");  // or that would be a tail call
}

void run() {
    for (int i = 0; i < 200000; i++) ask_for_parent();
    _exit(0);
}
}

#ifdef __x86_64__
asm(".globl _start; .type _start, @function; _start: call run; .size _start, . - _start");
#else
asm(".globl _start\n.type _start, %function\n_start: bl run\n.size _start, . - _start");
#endif
