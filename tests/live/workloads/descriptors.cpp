// Jobs whose calls on each file and path are known.
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <fstream>
#include <thread>

#include "workload.h"

namespace systoll::workload {
namespace {

char bytes[8192];

int create(const std::string& path) {
    const int fd = open(path.c_str(), O_RDWR | O_CREAT, 0600);
    require(fd >= 0, path.c_str());
    return fd;
}

// Ten bytes each time.
void put(int fd, int times) {
    for (int i = 0; i < times; i++) require(pwrite(fd, bytes, 10, 0) == 10, "pwrite");
}

void put_and_close(int fd, int times) {
    put(fd, times);
    close(fd);
}

int pass_through_socket(int fd) {
    int pair[2];
    require(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) == 0, "socketpair");
    alignas(cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {};
    iovec part{bytes, 1};
    msghdr message{nullptr, 0, &part, 1, control, sizeof control, 0};
    cmsghdr* rights = CMSG_FIRSTHDR(&message);
    *rights = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), &fd, sizeof fd);
    require(sendmsg(pair[0], &message, 0) == 1 && close(fd) == 0, "sendmsg");
    create("takes-its-number");
    require(recvmsg(pair[1], &message, 0) == 1, "recvmsg");
    std::memcpy(&fd, CMSG_DATA(rights), sizeof fd);
    return fd;
}

// While a thread waits on a FIFO, its descriptor becomes a file's.
void replace_under_a_reader() {
    require(mkfifo("fifo", 0600) == 0, "mkfifo");
    const int reading = create("fifo");
    const int writing = create("fifo");
    std::atomic<pid_t> tid = 0;
    std::thread reader([&] {
        tid = gettid();
        char got[7];
        require(read(reading, got, sizeof got) == sizeof got, "read");
    });
    for (long call = -1; call != SYS_read; usleep(1000)) {
        if (!(std::ifstream("/proc/self/task/" + std::to_string(tid) + "/syscall") >> call))
            call = -1;
    }
    require(dup2(create("usurper"), reading) == reading && write(writing, bytes, 7) == 7, "dup2");
    reader.join();
}

// tricks FOLDER
void tricks(const Arguments& arguments) {
    require(chdir(arguments.at(0).c_str()) == 0, "chdir");
    const int early = create("opened-before");
    ready();
    put(early, 1);
    put_and_close(create("reused-1"), 2);
    put_and_close(create("reused-2"), 3);
    const int original = create("duplicated");
    put(dup(original), 2);
    put(dup2(original, early), 2);
    const int inherited = create("inherited");
    spawn([&] { put(inherited, 5); });
    reap_children();
    put(pass_through_socket(create("passed")), 6);
    const int unlinked = create("unlinked");
    require(unlink("unlinked") == 0, "unlink");
    put_and_close(unlinked, 7);
    put_and_close(create("same-inode"), 8);
    const int renamed = create("old-name");
    put(renamed, 9);
    require(rename("old-name", "new-name") == 0, "rename");
    put(renamed, 10);
    replace_under_a_reader();
}

// kinds FOLDER
void kinds(const Arguments& arguments) {
    require(chdir(arguments.at(0).c_str()) == 0, "chdir");
    int ends[2];
    struct stat about{};
    require(pipe(ends) == 0 && fstat(ends[0], &about) == 0, "pipe");
    report("pipe", about.st_ino);
    ready();
    require(write(ends[1], bytes, 100) == 100, "write");
    const int source = create("source");
    const int copy = create("copy");
    require(pwrite(source, bytes, 3000, 0) == 3000, "pwrite");
    require(sendfile(copy, source, nullptr, 1000) == 1000, "sendfile");
    require(copy_file_range(source, nullptr, copy, nullptr, 2000, 0) == 2000, "copy_file_range");
    require(splice(ends[0], nullptr, copy, nullptr, 100, 0) == 100, "splice");
    require(mmap(nullptr, 1, PROT_READ, MAP_SHARED, source, 0) != MAP_FAILED, "mmap");
    require(mmap(nullptr, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, copy, 0) != MAP_FAILED,
            "mmap");
    require(eventfd_write(eventfd(0, 0), 1) == 0, "eventfd");
    put(memfd_create("scratch", 0), 1);
    put(create("/dev/null"), 1);
    isatty(create("/dev/ptmx"));
    require(fsync(open(".", O_RDONLY)) == 0, "fsync");
    for (int i = 0; i < 3; i++) close(999);
}

// lookups FOLDER COUNT: that many paths once each, among which two come up every hundredth time.
void lookups(const Arguments& arguments) {
    require(chdir(arguments.at(0).c_str()) == 0, "chdir");
    close(create("present"));
    ready();
    for (int i = 0, count = number(arguments, 1); i < count; i++) {
        (void)faccessat(AT_FDCWD, ("once/" + std::to_string(i)).c_str(), F_OK, 0);
        if (i % 100 != 0) continue;
        require(open("absent", O_RDONLY) < 0, "open");
        close(open("./present", O_RDONLY));
    }
}

// many-files FOLDER COUNT: ten bytes to each, and every hundredth time to "hot".
void many_files(const Arguments& arguments) {
    require(chdir(arguments.at(0).c_str()) == 0, "chdir");
    const int hot = create("hot");
    ready();
    for (int i = 0, count = number(arguments, 1); i < count; i++) {
        put_and_close(create(std::to_string(i)), 1);
        require(unlink(std::to_string(i).c_str()) == 0, "unlink");
        if (i % 100 == 0) put(hot, 1);
    }
}

// uneven FOLDER: until it is killed, three writes to "often" for each to "seldom", beside a thread
// that waits on "fifo".
void uneven(const Arguments& arguments) {
    require(chdir(arguments.at(0).c_str()) == 0 && mkfifo("fifo", 0600) == 0, "mkfifo");
    const int often = create("often");
    const int seldom = create("seldom");
    std::thread([] { (void)read(create("fifo"), bytes, 1); }).detach();
    ready();
    for (;; put(seldom, 1)) put(often, 3);
}

// deep-file FOLDER NAME LEVELS: 20 writes to NAME/NAME/.../NAME, and 20 lookups of that path.
void deep_file(const Arguments& arguments) {
    const std::string& name = arguments.at(1);
    std::string path = name;
    require(chdir(arguments.at(0).c_str()) == 0, "chdir");
    for (int level = 1; level < number(arguments, 2); level++, path += '/' + name)
        require(mkdir(name.c_str(), 0700) == 0 && chdir(name.c_str()) == 0, "mkdir");
    const int fd = create(name);
    require(chdir(arguments.at(0).c_str()) == 0, "chdir");
    ready();
    put(fd, 20);
    for (int i = 0; i < 20; i++) (void)faccessat(AT_FDCWD, path.c_str(), F_OK, 0);
}

const char* in_an_untouched_page(const std::string& text) {
    const int fd = memfd_create("text", 0);
    require(pwrite(fd, text.c_str(), text.size() + 1, 0) > 0, "pwrite");
    return static_cast<const char*>(mmap(nullptr, 1, PROT_READ, MAP_SHARED, fd, 0));
}

void untouched_paths(const Arguments& /*arguments*/) {
    ready();
    require(open(in_an_untouched_page("/absent"), O_RDONLY) < 0, "open");
    execl(in_an_untouched_page("/bin/true"), "true", nullptr);
}

}  // namespace

Jobs descriptor_jobs() {
    return {{"tricks", tricks},
            {"kinds", kinds},
            {"lookups", lookups},
            {"many-files", many_files},
            {"uneven", uneven},
            {"deep-file", deep_file},
            {"untouched-paths", untouched_paths}};
}

}  // namespace systoll::workload
