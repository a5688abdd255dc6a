// Writes a byte at a time through the library that its first argument names.
#include <fcntl.h>
#include <uv.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string_view>

namespace {

[[gnu::noinline]] void through_iostream(int count) {
    std::ofstream out("/dev/null");
    for (int i = 0; i < count; i++) out << std::endl;  // NOLINT(performance-avoid-endl)
}

[[gnu::noinline]] void through_stdio(int count) {
    std::FILE* out = std::fopen("/dev/null", "w");
    for (int i = 0; i < count; i++) {
        std::fputc('.', out);
        std::fflush(out);
    }
}

[[gnu::noinline]] void through_libuv(int count) {
    const int out = open("/dev/null", O_WRONLY);
    char byte = 0;
    const uv_buf_t buffer = uv_buf_init(&byte, 1);
    for (int i = 0; i < count; i++) {
        uv_fs_t request;
        uv_fs_write(uv_default_loop(), &request, out, &buffer, 1, -1, nullptr);
        uv_fs_req_cleanup(&request);
    }
}

}  // namespace

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    const std::string_view library = argv[1];
    const int count = std::atoi(argv[2]);
    if (library == "iostream") through_iostream(count);
    if (library == "stdio") through_stdio(count);
    if (library == "libuv") through_libuv(count);
    return 0;
}
