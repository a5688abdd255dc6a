#include "subjects/profile/probes.h"

#include <bit>

#include "base/clock.h"
#include "base/units.h"
#include "host/requirements.h"
#include "subjects/inspect/inspection.h"
#include "subjects/profile/collector.h"
#include "subjects/profile/report.h"
#include "subjects/profile/timer.h"
#include "subjects/program_rows.h"
#include "trace/mailbox.h"
#include "trace/subject_probes.h"
#include "trace/use_reader.h"

namespace systoll {
namespace {

// No round number is near a multiple of it, so a program's own period does not keep step with it.
constexpr std::uint64_t kPeriodNs = 7618034;
// --stacks samples the chosen calls twice as often, this many times over.
constexpr std::uint32_t kStacksDoublings = 4;
// Shares of the budget: for the timer's interrupts, for each kind of walk, and for naming them.
constexpr double kInterruptShare = 0.125;
constexpr double kWalkShare = 0.3;
constexpr double kNamingShare = 0.25;
// With no budget, it keeps to those shares of this one.
constexpr double kUsualBudget = 0.01;
// When all the threads wake at once, their events come while the collector waits for a CPU.
constexpr std::size_t kRingBytesOfThread = 256;
constexpr std::uint64_t kPatienceNs = 100 * kMillisecond;
constexpr std::uint64_t kLastPatienceNs = 5 * kSecond;

void judge_slow_calls(Sample& sample, TaskId process, const SampledSleeps& sleeps) {
    Maybe<Inspection>& inspection = sample.of<Inspection>();
    if (!inspection) return;
    for (SlowCall& call : inspection.data.value().slow_calls) {
        if (call.pid != process.id || is_held_up(call.rule) || call.rule == RULE_REQUEST) continue;
        const Rule usual = sleeps.usual_verdict(call.tid, call.call);
        call.rule = usual != NO_RULE ? usual : call.rule;
    }
}

// Those that may be stuck: they hardly run, or have left a request unanswered. A last Sample can be
// too short to tell by its own length.
std::vector<TaskId> suspects_in(const Sample& sample) {
    constexpr double kIdleShare = 0.02;
    std::vector<TaskId> suspects;
    for (const auto& [id, process] : sample.processes) {
        if (real(process.usage[USAGE_CPU_NS]) <
                kIdleShare * real(std::max(kSecond, sample.duration_ns)) ||
            std::ranges::any_of(process.request_ages_ns,
                                [](std::uint64_t ns) { return ns >= kSecond; }))
            suspects.push_back(id);
    }
    return suspects;
}

class Profiler final : public SubjectProbes {
public:
    explicit Profiler(const Probes& probes) : probes_(probes) {
        const std::optional<std::uint64_t> interrupt_ns = measure_timer_interrupt_ns();
        const double budget =
            probes.targets().budget_pct > 0 ? probes.targets().budget_pct / 100 : kUsualBudget;
        const bool is_fast =
            probes.wanted().stacks != NO_STACKS && probes.targets().budget_pct == 0;
        pace_ = {is_fast ? 0 : kWalkShare * budget, kNamingShare * budget, !interrupt_ns};
        programs_->rodata->settings = probes.wanted();
        programs_->rodata->page_bits = std::countr_zero(host_page_bytes());
        bpf_map__set_max_entries(programs_->maps.sampled_sleeps, probes.tables().threads.size());
        bpf_map__set_max_entries(programs_->maps.sleep_marks,
                                 probes.tables().threads.size() / MARKS_PER_BLOCK + 1);
        bpf_map__set_max_entries(
            programs_->maps.profile_events,
            std::max<std::size_t>(
                bpf_map__max_entries(programs_->maps.profile_events),
                std::bit_floor(kRingBytesOfThread * probes.tables().threads.size())));
        bpf_program__set_autoload(programs_->progs.on_sample_timer, !pace_.is_from_tick);
        bpf_program__set_autoload(programs_->progs.on_tick, pace_.is_from_tick);
        bpf_program__set_autoload(programs_->progs.on_sleep, probes.wanted().waits != 0);
        programs_.share_maps_of(probes.shared_maps());
        programs_.load("profile", probes.kernel_types());
        profile_control& shared = programs_->data->profile;
        shared.interrupt_ns = interrupt_ns.value_or(0);
        shared.thinning = is_fast && interrupt_ns ? kStacksDoublings : 0;
        const auto periods = static_cast<std::uint64_t>(
            std::ceil(real(shared.interrupt_ns) / (kInterruptShare * budget * kPeriodNs)));
        shared.period_ns = interrupt_ns
                               ? std::max<std::uint64_t>(periods, 1) * kPeriodNs >> shared.thinning
                               : tick_ns();
        collector_.emplace(programs_, *probes.tables().ctl, probes.stacks(), pace_)
            .prime(probes.targets().pids);
        // Ahead of the probes that come and go; see subjects/time/probes.cpp.
        attach();
    }

    [[nodiscard]] const BpfObject* object() const override { return &programs_; }

    void attach() override {
        if (links_.empty() && probes_.wanted().waits != 0)
            links_.push_back(systoll::attach(programs_->progs.on_sleep));
    }

    void begin() override {
        collector_.value().start();
        if (pace_.is_from_tick) {
            timers_.push_back(systoll::attach(programs_->progs.on_tick));
        } else {
            timers_ = attach_to_timers(programs_->progs.on_sample_timer,
                                       programs_->data->profile.period_ns);
        }
    }

    void finish_sample(Sample& sample) override {
        const bool is_last = load(probes_.tables().ctl->has_ended) != 0;
        if (is_last) timers_.clear();
        Collector::Harvest harvest =
            collector_.value().close(is_last ? kLastPatienceNs : kPatienceNs, suspects_in(sample));
        sample.of<ProfileSample>().unavailable = harvest.failure;
        if (!harvest.failure.empty()) return timers_.clear();
        ProgramRows programs(sample);
        const auto name_object = [&](StackTime& time) {
            if (time.object) time.object = named(probes_.uses().object(time.object->hash));
        };
        // Processes that have ended may share a row.
        std::map<ProcessSample*, SampledSleeps> sleeps;
        for (auto& [id, sampled] : harvest.processes) {
            ProcessSample* row =
                programs.find(id, sampled.comm, probes_.mailbox().cgroup_path(sampled.cgroup_id));
            if (row == nullptr) continue;
            for (auto& [key, time] : sampled.profile) {
                name_object(time);
                add_time(row->profile, time);
            }
            for (auto& [tid, sleep] : sampled.sleeps.unfinished) name_object(sleep.time);
            judge_slow_calls(sample, id, sampled.sleeps);
            sleeps[row].unfinished.merge(sampled.sleeps.unfinished);
            for (const auto& [key, sums] : sampled.sleeps.ended) {
                SleepEvidence sleep = key.second;
                if (sleep.object != OBJECT_NONE)
                    sleep.object = name_hash_of(probes_.uses().object(sleep.object));
                sleeps[row].ended[{key.first, sleep}] += sums;
            }
        }
        for (auto& [row, sampled] : sleeps) judge_waits(*row, std::move(sampled));
        bound_profiles(sample);
        sample.of<ProfileSample>().data = {programs_->data->profile.period_ns, pace_.is_from_tick,
                                           std::move(harvest.unknown_runtimes),
                                           std::move(harvest.goroutines)};
    }

    [[nodiscard]] std::vector<Check> checks() const override {
        std::vector<Check> checks;
        if (pace_.is_from_tick)
            checks.push_back({"profile's timer", false, false,
                              "perf events are refused, so it samples on the scheduler's tick, "
                              "which a periodic program can mislead",
                              "add CAP_SYS_ADMIN, or set kernel.perf_event_paranoid to 2; allow "
                              "perf_event_open"});
        if (!may_open_others_files())
            checks.push_back(
                {"profile's names", false, false,
                 "in containers, and in deleted or private files, native functions that are not "
                 "exported and Go's get no names",
                 "add CAP_SYS_PTRACE, CAP_DAC_READ_SEARCH and CAP_CHECKPOINT_RESTORE"});
        return checks;
    }

private:
    const Probes& probes_;
    ProfileSkeleton programs_;
    Collector::Pace pace_{};
    std::optional<Collector> collector_;
    std::vector<Link> timers_;
};

}  // namespace

std::shared_ptr<SubjectProbes> load_profile_probes(const Probes& probes) {
    if (probes.wanted().profile == 0) throw Error("turned off by --no-profile");
    probes.kernel_types().require(
        {"mm_struct.mm_mt", "vm_area_struct.vm_pgoff", "sched_entity.cfs_rq"}, "6.1");
    return std::make_shared<Profiler>(probes);
}

}  // namespace systoll
