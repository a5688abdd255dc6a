// Jobs with known io_uring operations.
#include <liburing.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "loopback.h"
#include "workload.h"

namespace systoll::workload {
namespace {

struct Ring {
    io_uring ring{};

    Ring() { require(io_uring_queue_init(16, &ring, 0) == 0, "io_uring_setup"); }

    // For a request that has been prepared.
    static void mark(io_uring_sqe* request, std::uint64_t data, unsigned flags = 0) {
        io_uring_sqe_set_data64(request, data);
        io_uring_sqe_set_flags(request, flags);
    }
    io_uring_sqe* next() { return io_uring_get_sqe(&ring); }
    int reap() {
        io_uring_cqe* done = nullptr;
        require(io_uring_submit(&ring) >= 0 && io_uring_wait_cqe(&ring, &done) == 0,
                "io_uring_enter");
        const int result = done->res;
        io_uring_cqe_seen(&ring, done);
        return result;
    }
};

// echo COUNT: a multishot receive, made before the gate, takes that many messages of 5 bytes. Each
// is answered by a send with no completion, linked to a nop. In the end the receive is cancelled.
void echo(const Arguments& arguments) {
    Loopback address;
    const int client = address.dial();
    const int served = address.take();
    report("port", address.port());
    const int count = number(arguments, 0);
    std::vector<std::array<char, 8>> buffers(count + 1);
    Ring ring;
    io_uring_prep_provide_buffers(ring.next(), buffers.data(), sizeof buffers[0], count + 1, 0, 0);
    ring.reap();
    io_uring_sqe* request = ring.next();
    io_uring_prep_recv_multishot(request, served, nullptr, 0, 0);
    request->buf_group = 0;
    Ring::mark(request, 1, IOSQE_BUFFER_SELECT);
    io_uring_submit(&ring.ring);
    ready();
    for (int i = 0; i < count; i++) {
        require(send(client, "hello", 5, 0) == 5 && ring.reap() == 5, "a multishot receive");
        io_uring_prep_send(request = ring.next(), served, "hello", 5, 0);
        Ring::mark(request, 2, IOSQE_CQE_SKIP_SUCCESS | IOSQE_IO_LINK);
        io_uring_prep_nop(request = ring.next());
        Ring::mark(request, 3);
        require(ring.reap() == 0 && recv(client, buffers[i].data(), 5, 0) == 5, "a linked send");
    }
    io_uring_prep_cancel64(request = ring.next(), 1, 0);
    Ring::mark(request, 4);
    require(ring.reap() + ring.reap() == -ECANCELED, "a cancellation");
}

// unreaped COUNT: makes that many nops and reaps none, then a skipped close that fails.
void unreaped(const Arguments& arguments) {
    Ring failing;
    Ring full;
    ready();
    for (int i = number(arguments, 0); i > 0; i--) {
        io_uring_prep_nop(full.next());
        require(io_uring_submit(&full.ring) == 1, "io_uring_enter");
    }
    io_uring_sqe* request = failing.next();
    io_uring_prep_close(request, 999);
    Ring::mark(request, 1, IOSQE_CQE_SKIP_SUCCESS);
    require(failing.reap() == -EBADF, "a failure");
}

}  // namespace

Jobs ring_jobs() {
    return {{"echo", echo}, {"unreaped", unreaped}};
}

}  // namespace systoll::workload
