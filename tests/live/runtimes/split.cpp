// split compute|sleep SECONDS: spends 60, 30 and 10% of that time in three functions.
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <string>

namespace {

bool sleeps = false;
volatile unsigned long result = 1;

[[gnu::always_inline]] inline void spend(unsigned parts) {
    if (sleeps) usleep(2000 * parts);
    unsigned long value = result;
    for (unsigned long i = 0; i < 100000UL * parts && !sleeps; i++)
        value = (value * 31 + i) ^ value >> 7;
    result = value;
}

}  // namespace

extern "C" {

[[gnu::noinline]] void sixty() {  // NOLINT(misc-use-internal-linkage)
    spend(6);
}

[[gnu::noinline]] void thirty() {  // NOLINT(misc-use-internal-linkage)
    spend(3);
}

[[gnu::noinline]] void ten() {  // NOLINT(misc-use-internal-linkage)
    spend(1);
}
}

int main(int /*count*/, char** arguments) {
    sleeps = std::string(arguments[1]) == "sleep";
    const auto end = std::chrono::steady_clock::now() +
                     std::chrono::duration<double>(std::strtod(arguments[2], nullptr));
    (void)std::puts("ready");
    (void)std::fflush(stdout);
    while (std::chrono::steady_clock::now() < end) {
        sixty();
        thirty();
        ten();
    }
}
