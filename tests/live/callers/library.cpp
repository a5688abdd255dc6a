#include <unistd.h>

extern "C" void library_caller(int count) {
    char byte = 0;
    for (int i = 0; i < count; i++) (void)!read(STDIN_FILENO, &byte, 0);
}
