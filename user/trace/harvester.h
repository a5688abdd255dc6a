// Reads what has grown in the kernel's tables into a Sample, and recycles the slots of dead tasks.
// A slot that can still be written is never cleared: what was last seen in it is kept instead.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "core/sample.h"
#include "trace/mailbox.h"
#include "trace/tables.h"
#include "trace/use_reader.h"

namespace systoll {

class Harvester {
public:
    // `compact` is called between batches of dead tasks, and may fold those taken so far. The
    // backlog of a burst or a stall would otherwise set the heap's size for good.
    Harvester(const Tables& tables, Mailbox& mailbox, UseReader& uses, bool by_thread,
              std::function<void()> compact);

    // The uses that the probes have sent in messages.
    void read_messages(Sample& into) { take_uses(into, into, &UseReader::read_messages); }
    // Takes only from tasks that are gone.
    void recycle(Sample& into);
    void harvest(Sample& into);
    // The same, once the syscall probes have been detached. What the kernel and the other probes
    // have counted since is left for the next harvest, so that it is part of the estimate.
    void harvest_exact_stretch(Sample& into);
    // Calls that have not returned, with their waits. Follows a census of waits.
    void note_in_flight(Sample& into);
    // The last counts of a process may be folded into its name's row. It would then live for ever
    // in a sum with an earlier Sample that showed it, so an empty row tells of its end.
    void note_shown(const Sample& sample);
    void add_ends_of_shown(Sample& into);
    // Whether a task has exited and its CPU time is not yet final.
    [[nodiscard]] bool awaits_teardown() const;
    // How many threads have been recycled.
    [[nodiscard]] std::uint64_t exits() const { return exits_; }

    struct ProbeTime {
        std::uint64_t total_ns = 0;
        std::uint64_t busiest_ns = 0;  // of any one thread
    };
    // What the harvested threads have paid since the last time.
    ProbeTime take_probe_time();

    // Takes from the threads that ran in the window that has just closed. What is measured all the
    // time is not the window's, and goes to `span` now or at the next harvest.
    void harvest_window(Sample& into, Sample& span, std::uint32_t generation);

private:
    struct SeenRow {
        std::array<std::uint64_t, ROW_SUMS> sums{};
        std::uint64_t max_ns = 0;
        std::vector<std::pair<std::uint32_t, chunk>> chunks;  // by position in the row
    };
    struct LiveThread {
        std::uint32_t id;
        Usage seen{};
        std::uint64_t probe_ns = 0;
    };
    // The ids of the first rows of an owner's chains.
    using Chains = std::span<__u32, ROW_CHAINS>;
    class Destination;

    void find_new_threads();
    void take_uses(Sample& into, Sample& of_time, void (UseReader::*read)(const UseReader::Take&));
    void harvest_thread(LiveThread& live, Sample& into, bool final);
    void harvest_process(std::uint32_t id, Sample& into, bool final);
    template <typename Take>
    void harvest_chains(Chains chains, bool final, const Take& take);
    // Of a thread that sleeps outside any call, it has only the wait.
    InFlight take_flight(std::uint32_t thread_id);
    Activity take_rows(Chains chains);
    bool read_growth(std::uint32_t id, Tally& grown, bool final);
    void free_row(std::uint32_t id);
    void leave_process(std::uint32_t id, Sample& into);
    [[nodiscard]] bool is_own(const thread_slot& thread) const;
    [[nodiscard]] bool is_own(const process_slot& process) const;

    const Tables& tables_;
    Mailbox& mailbox_;
    UseReader& uses_;
    bool by_thread_;
    std::function<void()> compact_;
    std::uint64_t threads_found_ = 0;
    std::uint64_t exits_ = 0;
    std::uint64_t compacted_at_exit_ = 0;
    ProbeTime paid_;
    bool leaves_unseen_ = false;  // what no syscall probe saw is for a later harvest
    std::vector<LiveThread> threads_;
    std::vector<std::unique_ptr<SeenRow>> seen_rows_;
    std::vector<bool> shown_processes_;  // by slot
    Sample ended_;                       // those of them whose end is still to be told
    Tally scratch_;
};

}  // namespace systoll
