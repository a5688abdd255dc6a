// Two functions of the C library that make a syscall which their callers do not expect.
// usage: libc_traps localtime|swapcontext sick|cured SECONDS
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>

static void stamp_lines(int sick) {
    (void)(sick ? unsetenv("TZ") : setenv("TZ", ":/etc/localtime", 1));
    char line[64];
    for (time_t when = 0; when < 1000; when++)
        (void)strftime(line, sizeof line, "%F %T", localtime(&when));
}

// Each turn saves its place and goes back to it, as a coroutine does.
static void switch_contexts(int sick) {
    for (volatile int turn = 0; turn < 1000; turn++) {
        ucontext_t context;
        jmp_buf place;
        if (sick) {
            swapcontext(&context, &context);
        } else if (_setjmp(place) == 0) {
            _longjmp(place, 1);
        }
    }
}

int main(int argc, char** argv) {
    if (argc != 4) return 2;
    struct timespec start;
    struct timespec now;
    long count = 0;
    clock_gettime(CLOCK_MONOTONIC, &start);
    do {
        (strcmp(argv[1], "localtime") == 0 ? stamp_lines
                                           : switch_contexts)(strcmp(argv[2], "sick") == 0);
        count++;
        clock_gettime(CLOCK_MONOTONIC, &now);
    } while ((double)(now.tv_sec - start.tv_sec) + (double)(now.tv_nsec - start.tv_nsec) / 1e9 <
             strtod(argv[3], NULL));
    printf("%ld\n", count);
    return 0;
}
