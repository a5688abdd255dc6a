// Functions of the C library that cost more in the kernel than their callers expect.
// usage: libc_traps localtime|swapcontext|broadcast sick|cured SECONDS
#include <pthread.h>
#include <semaphore.h>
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

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t posted = PTHREAD_COND_INITIALIZER;
static sem_t done;
static int jobs;

static void* take_jobs(void* unused) {
    pthread_mutex_lock(&lock);
    for (;; jobs--, sem_post(&done)) {
        while (jobs == 0) pthread_cond_wait(&posted, &lock);
    }
    return unused;
}

static void post_job(int sick) {
    static int workers;
    if (workers == 0) sem_init(&done, 0, 0);
    for (pthread_t worker; workers < 50; workers++) pthread_create(&worker, NULL, take_jobs, NULL);
    pthread_mutex_lock(&lock);
    jobs++;
    pthread_mutex_unlock(&lock);
    (sick ? pthread_cond_broadcast : pthread_cond_signal)(&posted);
    sem_wait(&done);
}

int main(int argc, char** argv) {
    if (argc != 4) return 2;
    void (*step)(int) = strcmp(argv[1], "localtime") == 0   ? stamp_lines
                        : strcmp(argv[1], "broadcast") == 0 ? post_job
                                                            : switch_contexts;
    struct timespec start;
    struct timespec now;
    long count = 0;
    clock_gettime(CLOCK_MONOTONIC, &start);
    do {
        step(strcmp(argv[2], "sick") == 0);
        count++;
        clock_gettime(CLOCK_MONOTONIC, &now);
    } while ((double)(now.tv_sec - start.tv_sec) + (double)(now.tv_nsec - start.tv_nsec) / 1e9 <
             strtod(argv[3], NULL));
    printf("%ld\n", count);
    return 0;
}
