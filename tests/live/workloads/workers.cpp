// Jobs whose work is done by threads that the kernel makes for them.

// The older helpers in virtio_ring.h are not valid C++.
#define VIRTIO_RING_NO_LEGACY

#include <fcntl.h>
#include <liburing.h>
#include <linux/vhost.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>

#include "base/clock.h"
#include "workload.h"

namespace systoll::workload {
namespace {

constexpr unsigned kRingBlock = 64 << 10;
char ring_block[kRingBlock];

// ring async|sqpoll PATH MIB: writes a new file through io_uring. The ring is made after the gate.
void ring(const Arguments& arguments) {
    const int fd = open(arguments.at(1).c_str(), O_WRONLY | O_CREAT, 0600);
    require(fd >= 0, "open");
    ready();
    const std::uint64_t start_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID);
    const bool polled = arguments.at(0) == "sqpoll";
    io_uring ring{};
    require(io_uring_queue_init(8, &ring, polled ? IORING_SETUP_SQPOLL : 0) == 0, "io_uring_setup");
    for (std::uint64_t at = 0; at < std::uint64_t{1} * number(arguments, 2) << 20;
         at += kRingBlock) {
        io_uring_sqe* request = io_uring_get_sqe(&ring);
        io_uring_prep_write(request, fd, ring_block, kRingBlock, at);
        io_uring_sqe_set_flags(request, polled ? 0 : IOSQE_ASYNC);
        io_uring_cqe* done = nullptr;
        require(io_uring_submit(&ring) >= 0 && io_uring_wait_cqe(&ring, &done) == 0 &&
                    done->res == static_cast<int>(kRingBlock),
                "io_uring_enter");
        io_uring_cqe_seen(&ring, done);
    }
    report("cpu_ns", now_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns);
}

// vhost: has a vhost worker, which sleeps.
void vhost(const Arguments& /*arguments*/) {
    const int fd = open("/dev/vhost-net", O_RDWR);
    require(fd >= 0 && ioctl(fd, VHOST_SET_OWNER) == 0, "vhost-net");
    ready();
}

// nowait PATH: writes without blocking until the kernel has refused 100 times.
void nowait(const Arguments& arguments) {
    const int fd = open(arguments.at(0).c_str(), O_WRONLY);
    require(fd >= 0, "open");
    const off_t size = lseek(fd, 0, SEEK_END);
    const iovec vector{ring_block, kRingBlock};
    ready();
    std::uint64_t written = 0;
    for (off_t at = 0, refusals = 0; refusals < 100; at = (at + kRingBlock) % size) {
        if (pwritev2(fd, &vector, 1, at, RWF_NOWAIT) > 0) {
            written++;
            continue;
        }
        require(errno == EAGAIN, "pwritev2");
        // Updating the file's times would ring_block, so a refusal that follows no write says
        // nothing.
        refusals += written > 0 ? 1 : 0;
        futimens(fd, nullptr);
    }
}

}  // namespace

Jobs worker_jobs() {
    return {{"ring", ring}, {"vhost", vhost}, {"nowait", nowait}};
}

}  // namespace systoll::workload
