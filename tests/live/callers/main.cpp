// One function makes nine tenths of this program's syscalls. It is built with and without frame
// pointers, as a position-independent program that uses a shared library.
#include <unistd.h>

#include <cstdlib>

extern "C" void library_caller(int count);

namespace demo {

[[gnu::noinline]] void heavy_caller(int count) {  // NOLINT(misc-use-internal-linkage)
    char byte = 0;
    for (int i = 0; i < count; i++) (void)!read(STDIN_FILENO, &byte, 0);
}

[[gnu::noinline]] void outer(int rounds) {  // NOLINT(misc-use-internal-linkage)
    for (int round = 0; round < rounds; round++) {
        heavy_caller(9);
        library_caller(1);
    }
}

}  // namespace demo

int main(int argc, char** argv) {
    demo::outer(argc > 1 ? std::atoi(argv[1]) : 0);
    return 0;
}
