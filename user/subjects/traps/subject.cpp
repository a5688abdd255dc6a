#include <fmt/core.h>

#include "base/units.h"
#include "subjects/stored_subject.h"
#include "subjects/traps/probes.h"
#include "subjects/traps/report.h"

namespace systoll {
namespace {

// It only says whether USAGE_INTERRUPTS was counted.
const std::size_t kInterrupts = EventSums::reserve();

Figure interrupts_of(const Costs& costs) {
    if (!costs.usage || !costs.events[kInterrupts]) return std::nullopt;
    return (*costs.usage)[USAGE_INTERRUPTS];
}

constexpr std::array<const char*, EXIT_PROXIES> kProxyNames{"timer_write", "ipi_write",
                                                            "remote_tlb_flush"};
// Of every CPU. Less than this is not worth a line of the short report.
constexpr double kNotableStealPct = 2;

void add_proxies(const Interval& interval, const ProxyReport& proxies, Section& section) {
    const bool is_heavy = std::ranges::count(interval.findings, "exit-heavy", &Finding::id) > 0;
    Table table =
        charges_table(proxies.events,
                      Field::name("", "PROXY", "Something that usually causes a VM exit."))
            .at("hypervisor.proxies.charged_events")
            .looking({"Events that usually exit", "guest", briefly_if(is_heavy), "COUNT"});
    table.notes.push_back(
        {"Exits cannot be seen from inside a guest; PROXY events usually cause one."});
    if (proxies.skipped_runs > 0)
        table.notes.push_back({plural(proxies.skipped_runs, "nested probe run") + " skipped."});
    section.tables.push_back(std::move(table));
    section.tables.push_back(
        totals_table(proxies.events, {"exit_proxies_total",
                                      "Events of the targets that usually exit to the hypervisor."})
            .at("hypervisor.proxies.events"));
    section.tables.push_back(Layout<ProxyReport>()
                                 .add(Field::json("skipped_runs"), &ProxyReport::skipped_runs)
                                 .record(proxies)
                                 .at("hypervisor.proxies"));
}

class Traps final : public StoredSubject<InterruptSample> {
public:
    Traps() : StoredSubject("interrupts", {"interrupts", GROUP_TRAPS, true, "Hypervisor"}) {}

    [[nodiscard]] std::shared_ptr<SubjectProbes> load(const Probes& probes) const override {
        return load_trap_probes(probes);
    }

    void excuse(Sample& sample, const std::string& reason) const override {
        sample.of<InterruptSample>().unavailable = sample.of<ProxySample>().unavailable = reason;
    }

    // The detail is an exit_proxy.
    [[nodiscard]] bool accepts(RowKey key) const override {
        return is_placed(key) && detail_of(key) < EXIT_PROXIES;
    }

    void extend(Sample& into, const Sample& later) const override {
        StoredSubject::extend(into, later);
        extend_part<ProxySample>(into, later);
    }

    std::uint64_t scale(Sample& window, const Scaling& scaling) const override {
        if (scaling.once == 0) window.of<ProxySample>() = {};
        return 0;
    }

    void write(Encoder& out, const Sample& sample) const override {
        StoredSubject::write(out, sample);
        out.field("proxies", sample.of<ProxySample>());
    }

    void read(Decoder& in, Sample& sample) const override {
        StoredSubject::read(in, sample);
        in.field("proxies", sample.of<ProxySample>());
    }

    [[nodiscard]] std::span<const Column> columns() const override {
        using enum Unit;
        static constexpr std::array kColumns{
            Column{"interrupts", "INTERRUPTS", "Interrupts that arrived while it ran.", kCount,
                   true, interrupts_of, nullptr, "interrupts_total"},
        };
        return kColumns;
    }

    void prepare(Costs& blank, const Sample& sample) const override {
        blank.events.turn_on(kInterrupts, sample.of<InterruptSample>().data.has_value());
    }

    void analyse(const Sample& sample, const View& /*view*/, Interval& into) const override {
        GuestReport& report = into.of<GuestReport>().data.emplace();
        report.platform = sample.platform;
        report.steal_ns = sample.steal_ns;
        if (sample.steal_ns)
            report.steal_pct = ratio(100, *sample.steal_ns, sample.duration_ns * sample.cpus);
        report.no_interrupts = sample.of<InterruptSample>().unavailable;
        const Maybe<ProxySample>& proxies = sample.of<ProxySample>();
        report.proxies.unavailable = proxies.unavailable;
        if (!proxies) return;
        report.proxies.data = {
            charges_of(sample, ROW_PROXY, "interrupt_or_fault",
                       [](std::uint32_t proxy) { return kProxyNames.at(proxy); }),
            proxies->skipped_runs};
    }

    [[nodiscard]] Section publish(const Interval& interval) const override {
        const GuestReport& report = *interval.of<GuestReport>();
        Section section;
        if (report.proxies) add_proxies(interval, *report.proxies, section);
        section.tables.push_back(Layout<GuestReport>()
                                     .add(Field::json("platform"), &GuestReport::platform)
                                     .add(Field::json("steal_ns"), &GuestReport::steal_ns)
                                     .add(Field::json("steal_pct"), &GuestReport::steal_pct)
                                     .record(report)
                                     .at("hypervisor"));
        section.tables.push_back(
            Layout<GuestReport>()
                .add(Field::json("interrupts_lower_bound"), &GuestReport::misses_interrupts)
                .record(report)
                .at(""));
        section.absences = {
            {"interrupts", "", "count of interrupts", report.no_interrupts},
            {"proxies", "hypervisor.proxies", "exit proxies", report.proxies.unavailable}};
        if (report.platform.value_or("none") != "none") {
            section.summary =
                fmt::format("Guest of {}: {} of steal time ({}).", *report.platform,
                            time_text(report.steal_ns), percent_text(report.steal_pct));
            section.notes.push_back(
                {section.summary, briefly_if(report.steal_pct >= kNotableStealPct)});
        }
        if (report.misses_interrupts())
            section.notes.push_back(
                {"INTERRUPTS is a lower bound: Hyper-V's timer and VMBus interrupts have no "
                 "tracepoint."});
        return section;
    }
};

}  // namespace

const Subject& traps_subject() {
    static const Traps subject;
    return subject;
}

}  // namespace systoll
