// Jobs that fault, switch, and run a virtual CPU.
#include <fcntl.h>
#include <linux/kvm.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "workload.h"

namespace systoll::workload {
namespace {

char* map_pages(std::size_t pages, int fd = -1) {
    void* region = mmap(nullptr, pages * kPage, PROT_READ | PROT_WRITE,
                        fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
    require(region != MAP_FAILED, "mmap");
    return static_cast<char*>(region);
}

rusage own_usage() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage;
}

// touch PAGES SLEEPS: reports what getrusage counted from the gate on, then waits at it again.
void touch(const Arguments& arguments) {
    const int pages = number(arguments, 0);
    const int sleeps = number(arguments, 1);
    volatile char* region = map_pages(pages);
    madvise(const_cast<char*>(region), pages * kPage, MADV_NOHUGEPAGE);
    ready();
    const rusage before = own_usage();
    for (int page = 0; page < pages; page++) region[page * kPage] = 1;
    for (int i = 0; i < sleeps; i++) usleep(100);
    const rusage after = own_usage();
    report("faults", after.ru_minflt + after.ru_majflt - before.ru_minflt - before.ru_majflt);
    report("switches", after.ru_nvcsw + after.ru_nivcsw - before.ru_nvcsw - before.ru_nivcsw);
    gate();
}

// vcpu [few]: a real-mode guest makes 1,000 vmmcall, 500 cpuid and 250 port writes, then halts.
// With an argument it makes only the port writes.
void vcpu(const Arguments& arguments) {
    constexpr auto kCode = std::to_array<unsigned char>({
        0xbe, 0xe8, 0x03,                    // mov si, 1000
        0x66, 0xb8, 0x01, 0x00, 0x00, 0x00,  // mov eax, KVM_HC_VAPIC_POLL_IRQ
        0x0f, 0x01, 0xd9,                    // vmmcall
        0x4e, 0x75, 0xf4,                    // dec si; jnz
        0xbe, 0xf4, 0x01,                    // mov si, 500
        0x0f, 0xa2,                          // cpuid
        0x4e, 0x75, 0xfb,                    // dec si; jnz
        0xbe, 0xfa, 0x00,                    // mov si, 250
        0xe6, 0x10,                          // out 0x10, al
        0x4e, 0x75, 0xfb,                    // dec si; jnz
        0xf4,                                // hlt
    });
    const int vm = ioctl(open("/dev/kvm", O_RDWR), KVM_CREATE_VM, 0);
    require(vm >= 0, "KVM_CREATE_VM");
    char* memory = map_pages(1);
    std::memcpy(memory, kCode.data(), kCode.size());
    const kvm_userspace_memory_region region{0, 0, 0, kPage,
                                             reinterpret_cast<std::uintptr_t>(memory)};
    require(ioctl(vm, KVM_SET_USER_MEMORY_REGION, &region) == 0, "KVM_SET_USER_MEMORY_REGION");
    const int cpu = ioctl(vm, KVM_CREATE_VCPU, 3);
    const auto* run = reinterpret_cast<kvm_run*>(map_pages(3, cpu));
    kvm_sregs segments{};
    require(ioctl(cpu, KVM_GET_SREGS, &segments) == 0, "KVM_GET_SREGS");
    segments.cs.base = segments.cs.selector = 0;
    kvm_regs registers{};
    registers.rflags = 2;
    registers.rip = arguments.empty() ? 0 : 23;
    require(ioctl(cpu, KVM_SET_SREGS, &segments) == 0 && ioctl(cpu, KVM_SET_REGS, &registers) == 0,
            "setting registers");
    ready();
    do {
        require(ioctl(cpu, KVM_RUN, 0) == 0, "KVM_RUN");
    } while (run->exit_reason == KVM_EXIT_IO);
    require(run->exit_reason == KVM_EXIT_HLT, "the guest did not halt");
}

}  // namespace

Jobs trap_jobs() {
    return {{"touch", touch}, {"vcpu", vcpu}};
}

}  // namespace systoll::workload
