// Jobs that move pages in and out of the page cache.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "workload.h"

namespace systoll::workload {
namespace {

constexpr off_t kStreamBlock = 128 << 10;
constexpr int kDontCache = 0x80;

char stream_block[kStreamBlock];

int open_file(const std::string& path, int flags = O_RDWR) {
    const int fd = open(path.c_str(), flags, 0600);
    require(fd >= 0, path.c_str());
    return fd;
}

off_t size_of(int fd) {
    return lseek(fd, 0, SEEK_END);
}

void read_all(int fd) {
    for (off_t at = 0; pread(fd, stream_block, kStreamBlock, at) > 0;) at += kStreamBlock;
}

// Two pages in a row look like a stream, so the kernel reads far ahead of them.
void read_sparsely(int fd) {
    for (off_t at = 0, size = size_of(fd); at < size; at += 1 << 20) {
        for (const off_t page : {at, at + kPage})
            require(pread(fd, stream_block, kPage, page) > 0, "pread");
    }
}

// Whole folios at a time: the kernel drops one that is partly read, and then reads it again.
void read_without_caching(int fd) {
    std::vector<char> buffer(4 << 20);
    const iovec vector{buffer.data(), buffer.size()};
    ssize_t got = 0;
    for (off_t at = 0; (got = preadv2(fd, &vector, 1, at, kDontCache)) > 0;) at += got;
    require(got == 0 || errno == EOPNOTSUPP, "preadv2");
    report("supported", got == 0 ? 1 : 0);
}

void overwrite(int fd) {
    for (off_t at = 0, size = size_of(fd); at < size; at += kStreamBlock)
        require(pwrite(fd, stream_block, kStreamBlock, at) == kStreamBlock, "pwrite");
}

// 256 small writes, each made durable.
void commit(int fd) {
    for (off_t at = 0; at < 512 * kPage; at += 2 * kPage)
        require(pwrite(fd, stream_block, 2 * kPage, at) == 2 * kPage && fdatasync(fd) == 0,
                "pwrite");
}

void touch_mapped(int fd) {
    const off_t size = size_of(fd);
    void* mapping = mmap(nullptr, size, PROT_READ, MAP_SHARED, fd, 0);
    require(mapping != MAP_FAILED, "mmap");
    for (off_t at = 0; at < size; at += kPage) (void)static_cast<volatile char*>(mapping)[at];
}

void read_directly(int fd) {
    alignas(kPage) static std::array<char, kPage> page;
    require(fcntl(fd, F_SETFL, O_DIRECT) == 0, "fcntl");
    for (off_t at = 0, size = size_of(fd); at < size; at += kPage)
        require(pread(fd, page.data(), kPage, at) == kPage, "pread");
}

// file PATH STEP...
void file(const Arguments& arguments) {
    const std::string& path = arguments.at(0);
    const std::map<std::string, std::function<void(int)>> steps{
        {"read", read_all},
        {"direct", read_directly},
        {"sparse", read_sparsely},
        {"dontcache", read_without_caching},
        {"write", overwrite},
        {"commit", commit},
        {"touch", touch_mapped},
        {"fadvise", [](int fd) { posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED); }},
        {"halve", [](int fd) { require(ftruncate(fd, size_of(fd) / 2) == 0, "ftruncate"); }},
        {"unlink", [&](int) { require(unlink(path.c_str()) == 0, "unlink"); }},
    };
    const int fd = open_file(path);
    ready();
    for (std::size_t i = 1; i < arguments.size(); i++) steps.at(arguments[i])(fd);
    close(fd);
}

// reread PATH: reads it once for each round.
void reread(const Arguments& arguments) {
    const int fd = open_file(arguments.at(0));
    report("pid", getpid());
    while (gate()) {
        read_all(fd);
        report("round", 1);
    }
}

// small-files FOLDER COUNT BIG_FILE: one page of each comes and goes. BIG_FILE is read midway.
void small_files(const Arguments& arguments) {
    const int count = number(arguments, 1);
    ready();
    for (int i = 0; i < count; i++) {
        if (i == count / 3) read_all(open_file(arguments.at(2)));
        const std::string path = arguments.at(0) + "/" + std::to_string(i);
        const int fd = open_file(path, O_RDWR | O_CREAT);
        require(ftruncate(fd, kPage) == 0 && pread(fd, stream_block, kPage, 0) == kPage, "pread");
        require(unlink(path.c_str()) == 0 && close(fd) == 0, "unlink");
    }
}

}  // namespace

Jobs file_jobs() {
    return {{"file", file}, {"reread", reread}, {"small-files", small_files}};
}

}  // namespace systoll::workload
