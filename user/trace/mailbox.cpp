#include "trace/mailbox.h"

#include <bpf/libbpf.h>

#include "base/error.h"
#include "base/fd.h"
#include "core/script.h"

namespace systoll {

Mailbox::Mailbox(const bpf_map* ring, const Tables& tables, named_cgroups& named)
    : tables_(tables), named_(named), fd_(bpf_map__fd(ring)), ring_(nullptr, ring_buffer__free) {
    const auto open = [](void* mailbox, void* head, std::size_t) {
        static_cast<Mailbox*>(mailbox)->read_message(*static_cast<const message*>(head));
        return 0;
    };
    ring_.reset(ring_buffer__new(fd_, open, this, nullptr));
    if (!ring_) throw Error::system("cannot map the BPF ring buffer");
}

void Mailbox::read() {
    ring_buffer__consume(ring_.get());
    if (!cgroups_.begin_forgetting_if_full()) return;
    // The probes now name again whichever cgroups are still in use.
    for (__u64& id : named_.ids) store(id, 0);
}

const std::string& Mailbox::cgroup_path(std::uint64_t id) {
    const std::uint64_t root_id = tables_.ctl->own_cgroup_root;
    if (id != 0 && cgroups_.path_of(id, root_id).empty()) read();
    return cgroups_.path_of(id, root_id);
}

// No message comes for a process that was running before the trace.
std::string Mailbox::script_in(std::uint32_t slot) {
    const process_slot& process = tables_.processes[slot];
    const std::string_view comm = name_in(process.comm);
    if (process.pid == 0 || !is_interpreter(comm)) return {};
    if (!scripts_.contains(slot)) read();
    const auto [known, is_new] = scripts_.try_emplace(slot);
    const std::string folder = is_new ? "/proc/" + std::to_string(process.pid) : "";
    if (is_new && read_line(folder + "/comm") == comm)
        known->second = script_of(comm, read_file(folder + "/cmdline").value_or(""));
    return known->second;
}

void Mailbox::read_message(const message& head) {
    if (head.kind == MESSAGE_CGROUP) {
        const auto& cgroup = reinterpret_cast<const cgroup_message&>(head);
        cgroups_.learn(head.id, cgroup.parent_id, cgroup.name);
        new_cgroups_.push_back(head.id);
    } else if (head.kind == MESSAGE_COMMAND) {
        const auto& command = reinterpret_cast<const command_message&>(head);
        const auto slot = static_cast<std::uint32_t>(head.id);
        const std::string script = script_of(name_in(command.comm), {command.words, command.size});
        // Of one that was cut or could not be read, /proc may have more.
        if (script.empty() && command.size % COMMAND_BYTES == 0) return forget_script(slot);
        scripts_[slot] = script;
    } else if (head.kind == MESSAGE_UNUSED_ID) {
        if (head.pool == POOL_ROWS) tables_.rows[head.id] = {};
        tables_.give_back(static_cast<pool_id>(head.pool), static_cast<std::uint32_t>(head.id));
    }
}

}  // namespace systoll
