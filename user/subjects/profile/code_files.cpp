#include "subjects/profile/code_files.h"

#include <elf.h>
#include <sys/auxv.h>

#include "base/clock.h"
#include "base/text.h"
#include "host/mappings.h"
#include "host/mounts.h"
#include "host/untrusted_file.h"
#include "symbols/native/mapped_elf.h"

namespace systoll {
namespace {

constexpr std::size_t kMostCodeFiles = 4096;

// Every 64-bit process has the same one. Its section headers come last.
Fd copy_of_vdso() {
    const auto* image = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
    if (image == nullptr) return {};
    return memory_file_of({reinterpret_cast<const char*>(image),
                           image->e_shoff + image->e_shnum * sizeof(Elf64_Shdr)});
}

// Through the process, which reaches into containers, and else by its path.
Fd open_code(const CodeFiles::File& wanted) {
    const std::string name(last_part(wanted.inner_path));
    for (const MappedArea& area : areas_of(wanted.pid)) {
        if (!area.holds(wanted.address) || area.path.empty()) continue;
        // It may have mapped something else there since, and the file will stand for every process.
        Fd file = open_area(wanted.pid, area);
        const std::string_view mapped = last_part(area.path);
        if (is_same_file(file, wanted.id) ||
            (is_on_overlay(file) && (mapped == name || mapped == name + " (deleted)")))
            return file;
    }
    const auto path = Mounts(read_file("/proc/self/mountinfo").value_or(""))
                          .resolve(wanted.id.device, wanted.inner_path);
    Fd file = path ? open_regular(*path) : Fd();
    return is_same_file(file, wanted.id) ? std::move(file) : Fd();
}

}  // namespace

// Its index has offsets in one of the two, so it keeps to the first that it gets.
Fd CodeFiles::open(File& file) const {
    Fd opened = file.source != Source::kMemory ? open_code(file) : Fd();
    if (opened) {
        file.source = Source::kFile;
    } else if (file.source != Source::kFile) {
        opened = copy_mapped_elf(ImageMemory(programs_, file.pid, file.image), file.address,
                                 file.offset);
        if (opened) file.source = Source::kMemory;
    }
    return opened;
}

CodeFiles::File& CodeFiles::learn(const rules_event& event) {
    File& file = files_[event.chunk.file];
    file.id = {event.file.inode, event.file.device, event.file.generation};
    file.inner_path = path_from_parts(
        {event.path.text, std::min<std::size_t>(event.path.size, sizeof(event.path.text))});
    file.pid = event.pid;
    file.image = event.image;
    file.address = event.address;
    file.offset = event.offset;
    if (file.code) return file;
    if (event.chunk.file == VDSO_FILE) {
        file.code.emplace("linux-vdso.so.1", copy_of_vdso);
    } else {
        file.code.emplace(
            file.inner_path.empty() ? "[unknown]" : std::string(last_part(file.inner_path)),
            [this, &file] { return open(file); });
    }
    return file;
}

CodeFile* CodeFiles::find(const stack_frame& frame, std::uint32_t pid, std::uint64_t image) {
    const auto found = files_.find(frame.object);
    if (found == files_.end()) return nullptr;
    File& file = found->second;
    file.pid = pid;
    file.image = image;
    file.address = frame.address;
    file.offset = frame.mark;
    return &file.code.value();
}

bool CodeFiles::is_full() const {
    return files_.size() >= kMostCodeFiles;
}

void CodeFiles::close() {
    for (auto& [id, file] : files_) file.code.value().close();
}

void CodeFiles::rest() {
    const std::uint64_t time_ns = now_ns();
    for (auto& [id, file] : files_) file.code.value().rest(time_ns);
}

}  // namespace systoll
