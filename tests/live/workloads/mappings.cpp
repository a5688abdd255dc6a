// Jobs that spend their time in the kernel, but in no call. Most report their system time.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>
#include <random>

#include "workload.h"

namespace systoll::workload {
namespace {

constexpr std::size_t kMib = 1 << 20;

// Its children's included.
std::uint64_t system_ns() {
    std::uint64_t ns = 0;
    for (const int whose : {RUSAGE_SELF, RUSAGE_CHILDREN}) {
        rusage usage{};
        getrusage(whose, &usage);
        ns += (usage.ru_stime.tv_sec * 1'000'000 + usage.ru_stime.tv_usec) * 1000;
    }
    return ns;
}

std::uint64_t sleeps() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw;
}

void measure(const std::function<void()>& work) {
    ready();
    const std::uint64_t before_ns = system_ns();
    work();
    report("system_ns", system_ns() - before_ns);
}

char* filled_memory(std::size_t size) {
    void* region = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(region != MAP_FAILED, "mmap");
    madvise(region, size, MADV_NOHUGEPAGE);
    return static_cast<char*>(std::memset(region, 1, size));
}

// remap COUNT: maps, fills and unmaps 1 MiB.
void remap(const Arguments& arguments) {
    measure([&] {
        for (int i = number(arguments, 0); i > 0; i--) munmap(filled_memory(kMib), kMib);
    });
}

// big-children COUNT: each fills 64 MiB and exits.
void big_children(const Arguments& arguments) {
    measure([&] {
        for (int i = number(arguments, 0); i > 0; i--) {
            spawn([] { filled_memory(64 * kMib); });
            reap_children();
        }
    });
}

// fault-in FILE PAGES: touches that many of its pages at random, or with 0 all of them in order.
void fault_in(const Arguments& arguments) {
    const int fd = open(arguments.at(0).c_str(), O_RDONLY);
    const std::size_t pages = lseek(fd, 0, SEEK_END) / kPage;
    const volatile char* file =
        static_cast<char*>(mmap(nullptr, pages * kPage, PROT_READ, MAP_SHARED, fd, 0));
    require(file != MAP_FAILED, "mmap");
    const std::size_t count = number(arguments, 1);
    measure([&] {
        std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed): a known pattern
        const std::uint64_t earlier = sleeps();
        for (std::size_t i = 0; i < (count > 0 ? count : pages); i++)
            (void)file[(count > 0 ? random() % pages : i) * kPage];
        report("sleeps", sleeps() - earlier);
        filled_memory(kPage);
    });
}

// Its exit has to close a packet socket, which receives nothing.
void leave_socket(const Arguments& /*arguments*/) {
    require(socket(AF_PACKET, SOCK_RAW, 0) >= 0, "socket");
}

}  // namespace

Jobs mapping_jobs() {
    return {{"remap", remap},
            {"big-children", big_children},
            {"fault-in", fault_in},
            {"leave-socket", leave_socket}};
}

}  // namespace systoll::workload
