#include "trace/delay_probes.h"

#include <fcntl.h>

#include "trace/use_reader.h"

// The skeletons name abi.h's types, so they come after it.
#include "delay.skel.h"
#include "delay_by_cast.skel.h"

namespace systoll {
namespace {

// The machine's speed drifts, so each figure is the median of differences between neighbours.
constexpr int kDoseRounds = 15;
constexpr int kAttachRounds = 9;
constexpr int kCorrections = 3;

void plain_call(int /*fd*/) {
    null_call();
}

void call_on_file(int fd) {
    (void)!write(fd, "", 1);
}

}  // namespace

// Either of the two builds that peek.bpf.h explains.
struct DelayProbes::Loaded {
    std::shared_ptr<const BpfObject> object;
    const bpf_program* renew;
    const bpf_map* counts;
    progress_plan* plan;

    template <typename Generated>
    static Loaded load(const Probes& probes, const KernelTypes& kernel, bool counts_ring) {
        const auto object = std::make_shared<Skeleton<Generated>>();
        Skeleton<Generated>& skeleton = *object;
        skeleton->rodata->settings = probes.wanted();
        bpf_program__set_autoload(skeleton->progs.on_completion, counts_ring);
        skeleton.share_maps_of(probes.shared_maps());
        skeleton.load("delay", kernel);
        return {object, skeleton->progs.renew_delay, skeleton->maps.delay_counts,
                &skeleton->data->plan};
    }
};

DelayProbes::DelayProbes(const Probes& probes, ProgressPlan plan)
    : probes_(probes), plan_(std::move(plan)) {
    const KernelTypes kernel;
    const auto load = kernel.has_function("bpf_rdonly_cast") ? Loaded::load<delay_by_cast_bpf>
                                                             : Loaded::load<delay_bpf>;
    loaded_ = std::make_unique<Loaded>(load(probes, kernel, plan_.counts_ring));
    measure_standing_cost();
    for (const auto& [call, rule] : plan_.rules) loaded_->plan->rules[call] = rule;
    follow_object();
}

DelayProbes::~DelayProbes() = default;

double DelayProbes::time_own(const Stopwatch& stopwatch, std::uint32_t spin_ns, void (*call)(int),
                             int fd) {
    run_program(loaded_->renew, DELAY_OWN_THREAD | spin_ns);
    return stopwatch.time([&] { call(fd); });
}

void DelayProbes::measure_standing_cost() {
    const Fd sink(open("/dev/null", O_WRONLY | O_CLOEXEC));
    if (!sink) throw Error::system("cannot open /dev/null");
    progress_plan& plan = *loaded_->plan;
    plan.on_object = plan_.object ? 1 : 0;
    plan.rules[own_call(SYS_write)] = PROGRESS_RESULT;
    const Stopwatch stopwatch;
    std::vector<double> call_ns;
    std::vector<double> lookup_ns;
    for (int round = 0; round < kAttachRounds; round++) {
        links_.clear();
        const double plain_ns = time_own(stopwatch, 0, plain_call, -1);
        const double on_file_ns = time_own(stopwatch, 0, call_on_file, sink.get());
        links_ = loaded_->object->attach_tracepoints();
        call_ns.push_back(time_own(stopwatch, 0, plain_call, -1) - plain_ns);
        lookup_ns.push_back(time_own(stopwatch, 0, call_on_file, sink.get()) - on_file_ns -
                            call_ns.back());
    }
    plan.rules[own_call(SYS_write)] = PROGRESS_NONE;
    standing_ = {std::max(0.0, median(call_ns)), std::max(0.0, median(lookup_ns))};
}

// Reading the clock takes time that the clock does not show, so the spin is shorter than the dose.
Dose DelayProbes::measure_dose(double asked_ns) {
    Dose dose{asked_ns};
    if (asked_ns <= 0) return dose;
    const Stopwatch stopwatch(asked_ns);
    double spin_ns = asked_ns;
    for (int correction = 0; correction < kCorrections; correction++) {
        dose.spin_ns = static_cast<std::uint32_t>(std::clamp(spin_ns, 1.0, 2 * asked_ns));
        std::vector<double> added_ns(kDoseRounds);
        for (double& added : added_ns)
            added = time_own(stopwatch, dose.spin_ns, plain_call, -1) -
                    time_own(stopwatch, 0, plain_call, -1);
        dose.added_ns = std::max(0.0, median(added_ns));
        spin_ns = dose.spin_ns + asked_ns - dose.added_ns;
    }
    return dose;
}

void DelayProbes::apply(const Dose& dose) {
    run_program(loaded_->renew, dose.spin_ns);
}

delay_counts DelayProbes::counts() const {
    delay_counts sum{};
    for (const delay_counts& cpu : read_per_cpu<delay_counts>(loaded_->counts)) {
        sum.calls += cpu.calls;
        sum.lookups += cpu.lookups;
        sum.steps += cpu.steps;
        sum.progress += cpu.progress;
    }
    return sum;
}

void DelayProbes::follow_object() {
    if (!plan_.object) return;
    probes_.uses().read_messages([](const auto&...) {});
    std::vector<std::uint64_t> ids = probes_.uses().ids_of(*plan_.object);
    ids.resize(MOST_PROGRESS_OBJECTS);
    std::ranges::copy(ids, std::begin(loaded_->plan->objects));
}

}  // namespace systoll
