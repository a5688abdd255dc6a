// User space's side of --slow. A thread of its own reads the events, so that a flood finds room.
#include "subjects/inspect/probes.h"

#include <bpf/bpf.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <mutex>
#include <thread>

#include "host/mounts.h"
#include "subjects/inspect/inspection.h"
#include "trace/subject_probes.h"

// The skeleton names abi.h's types, so it comes after it.
#include "inspect.skel.h"

namespace systoll {
namespace {

constexpr int kReadEveryMs = 50;
constexpr std::int64_t kLargestErrno = 4095;

std::string socket_kind(const slow_call_event& event) {
    const bool stream = event.socket_type == SOCK_STREAM;
    switch (event.socket_family) {
        case AF_INET:
        case AF_INET6:
            return fmt::format("[{}{} socket]",
                               stream                            ? "tcp"
                               : event.socket_type == SOCK_DGRAM ? "udp"
                                                                 : "raw",
                               event.socket_family == AF_INET6 ? "6" : "");
        case AF_UNIX:
            return stream ? "[unix stream socket]" : "[unix datagram socket]";
        case AF_NETLINK:
            return "[netlink socket]";
        case AF_PACKET:
            return "[packet socket]";
        default:
            return fmt::format("[socket of family {}]", event.socket_family);
    }
}

std::string object_of(const slow_call_event& event, std::optional<Mounts>& mounts) {
    if (event.fd < 0) return {};
    if (S_ISSOCK(event.mode)) return socket_kind(event);
    const std::string inner = path_from_parts(
        {event.path.text, std::min<std::size_t>(event.path.size, sizeof(event.path.text))});
    if ((event.path.flags & FILE_NAME_CUT) != 0) {
        if (S_ISFIFO(event.mode)) return "[pipe]";
        return inner.rfind('/') == 0 ? inner.substr(1) : "..." + inner;
    }
    if (!mounts) mounts.emplace(read_file("/proc/self/mountinfo").value_or(""));
    return mounts->resolve(event.path.device, inner)
        .value_or(fmt::format("[device {}]{}", device_name(event.path.device), inner));
}

SlowCall slow_call_of(const slow_call_event& event, std::optional<Mounts>& mounts) {
    const bool failed = event.result < 0 && event.result >= -kLargestErrno &&
                        (call_traits(event.call) & TRAIT_NO_STATUS) == 0;
    // The kernel's own codes for an interrupted call begin at 512.
    const auto error =
        static_cast<std::uint32_t>(!failed                                        ? 0
                                   : event.result <= -512 && event.result >= -516 ? EINTR
                                                                                  : -event.result);
    return {event.at_ns,
            event.pid,
            event.tid,
            std::string(name_in(event.comm)),
            event.call,
            error,
            event.times.cost_ns,
            event.times.wait_ns - event.times.runnable_ns,
            event.times.runnable_ns,
            event.times.stall_ns,
            event.fd >= 0 ? std::optional<std::uint32_t>(event.fd) : std::nullopt,
            object_of(event, mounts),
            wait_class_of(event.call) == CLASS_SLEEP ? RULE_TIMER : event.rule};
}

class Inspector final : public SubjectProbes {
public:
    explicit Inspector(const Probes& probes) {
        blank_.has_stacks = probes.wanted().stacks != NO_STACKS;
        blank_.weighs_held = probes.wanted().stacks == STACKS_BY_HELD;
        if (probes.wanted().slow_ns > 0) blank_.no_slow_calls = load(probes);
        if (!loaded_) return;
        blank_.slow_ns = probes.wanted().slow_ns;
        const auto take = [](void* self, void* event, std::size_t) {
            static_cast<Inspector*>(self)->take_event(*static_cast<const slow_call_event*>(event));
            return 0;
        };
        ring_.reset(
            ring_buffer__new(bpf_map__fd(skeleton()->maps.slow_calls), take, this, nullptr));
        if (!ring_) throw Error::system("cannot map the BPF ring buffer");
    }

    ~Inspector() override {
        stop_.writer.reset();
        if (reader_.joinable()) reader_.join();
    }

    [[nodiscard]] const BpfObject* object() const override { return loaded_ ? &*loaded_ : nullptr; }
    void attach() override {}
    [[nodiscard]] Link attach_after_return() const override {
        return loaded_ ? systoll::attach((*loaded_)->progs.after_return) : Link();
    }

    void begin() override {
        if (!loaded_) return;
        reader_ = std::thread([this] {
            std::array<pollfd, 2> events{{{stop_.reader.get(), POLLIN, 0},
                                          {bpf_map__fd(skeleton()->maps.slow_calls), POLLIN, 0}}};
            while (poll(events.data(), events.size(), kReadEveryMs) < 0 || events[0].revents == 0) {
                const std::scoped_lock lock(mutex_);
                read_events();
            }
        });
    }

    void close_sample(Sample& sample) override {
        Inspection& inspection = sample.of<Inspection>().data.emplace(blank_);
        if (!loaded_) return;
        const std::scoped_lock lock(mutex_);
        read_events();
        store(skeleton()->data->slow_floor_ns, 0);
        inspection.extend(std::exchange(pending_, {}));
    }

private:
    Skeleton<inspect_bpf>& skeleton() { return loaded_.value(); }

    // Returns why it could not.
    std::string load(const Probes& probes) {
        try {
            Skeleton<inspect_bpf>& programs = loaded_.emplace();
            programs->rodata->settings = probes.wanted();
            programs.share_maps_of(probes.shared_maps());
            programs.load("--slow", probes.kernel_types());
            return {};
        } catch (const Error& error) {
            loaded_.reset();
            return error.with_remedy();
        }
    }

    void take_event(const slow_call_event& event) {
        pending_.slow_calls.push_back(slow_call_of(event, mounts_));
        if (pending_.slow_calls.size() < kMostSlowCalls + kMostSlowCalls / 4) return;
        pending_.trim();
        const SlowCall& least = pending_.slow_calls.back();
        store(skeleton()->data->slow_floor_ns, least.was_idle() ? 0 : least.cost_ns);
    }

    void read_events() {
        mounts_.reset();
        ring_buffer__consume(ring_.get());
        pending_.trim();
    }

    std::optional<Skeleton<inspect_bpf>> loaded_;
    Inspection blank_;  // what is wanted, and why any of it is absent
    std::unique_ptr<ring_buffer, decltype(&ring_buffer__free)> ring_{nullptr, ring_buffer__free};
    Pipe stop_;
    std::thread reader_;

    std::mutex mutex_;  // guards the ring and what follows
    Inspection pending_;
    std::optional<Mounts> mounts_;  // read at most once for a batch of events
};

}  // namespace

std::shared_ptr<SubjectProbes> load_inspecting_probes(const Probes& probes) {
    const bool is_wanted = probes.wanted().stacks != NO_STACKS || probes.wanted().slow_ns > 0;
    return is_wanted ? std::make_shared<Inspector>(probes) : nullptr;
}

}  // namespace systoll
