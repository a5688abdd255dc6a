#include "history/writer.h"

#include "base/error.h"
#include "core/interval.h"
#include "history/thinning.h"

namespace systoll {
namespace {

constexpr std::uint64_t kLeastClockStep = 250 * kMillisecond;
// Findings are looked for in each sum of this level. One is new if it was last seen long ago, or
// now costs several times as much.
constexpr std::uint8_t kDiagnosedLevel = 1;
constexpr std::uint64_t kFindingRemembered = 10 * kMinute;
constexpr double kWorsening = 4;
constexpr std::size_t kMostNewFindings = 8;
// Whole stacks would be most of a history's size, and of the time to write it.
constexpr std::size_t kStacksOfRawSample = 128;
constexpr std::size_t kStacksOfShortSum = 512;

}  // namespace

HistoryWriter::HistoryWriter(const std::string& path, Keep keep, RecordingHeader header)
    : folder_(path, keep),
      header_(std::move(header)),
      top_level_(keep.top_level()),
      entry_bytes_(keep.entry_bytes()),
      earlier_(std::make_unique<Catalog>(path)) {
    last_.end_ns = folder_.adopt(*earlier_);
    find_unsummed();
    if (earlier_->samples().empty()) return;
    const Entry& last = *std::ranges::max(earlier_->samples(), {}, &Entry::end_ns);
    try {
        if (EntryReader().header_of(last).host.boot_id != header_.host.boot_id)
            cause_ = Break::kReboot;
    } catch (const Error&) {
        cause_ = Break::kRestart;
    }
}

// The coarsest first, which is the order of time.
void HistoryWriter::find_unsummed() {
    std::uint64_t summed_ns = 0;
    for (std::size_t level = kLevels.size(); level-- > 0;) {
        for (const Entry* entry : earlier_->samples()) {
            if (entry->series != level || entry->first_ns < summed_ns) continue;
            if (level < top_level_) unsummed_.push_back(entry);
            summed_ns = entry->end_ns;
        }
    }
    for (const Entry* finding : earlier_->findings())
        diagnosed_ns_ = std::max(diagnosed_ns_, finding->end_ns);
}

// Those sums end here, since the host may not be the same as it was.
void HistoryWriter::catch_up() {
    EntryReader reader;
    for (; !unsummed_.empty(); unsummed_.pop_front()) {
        const Entry& entry = *unsummed_.front();
        make_way(entry.series + 1, entry);
        try {
            add_to_sum(entry.series + 1, entry, reader.sample_in(entry));
            folder_.set_header(reader.header_of(entry));
        } catch (const Error&) {
            continue;  // readers show it as a gap
        }
    }
    for (std::uint8_t level = 1; level <= top_level_; level++) write_sum(level);
    folder_.set_header(header_);
    earlier_.reset();
}

Label HistoryWriter::label_for(const Sample& sample, std::uint64_t end_unix_ns) {
    Label label;
    label.first_ns = last_.end_ns;
    label.end_ns = label.first_ns + sample.duration_ns;
    label.to_unix_ns = end_unix_ns;
    label.from_unix_ns = end_unix_ns - std::min(end_unix_ns, sample.duration_ns);
    const auto [low_ns, high_ns] = std::minmax(label.from_unix_ns, last_.to_unix_ns);
    if (cause_ == Break::kNone && high_ns - low_ns > kLeastClockStep) cause_ = Break::kClockStep;
    if (cause_ == Break::kNone) label.from_unix_ns = std::min(last_.to_unix_ns, end_unix_ns);
    label.cause = cause_;
    const std::uint64_t period_ns = kLevels[1].period_ns;
    label.is_full =
        cause_ != Break::kNone || label.period(period_ns) != last_.period(period_ns) ? 1 : 0;
    return label;
}

void HistoryWriter::add(const Sample& sample, std::uint64_t end_unix_ns) {
    if (sample.duration_ns == 0) return;
    Label label = last_ = label_for(sample, end_unix_ns);
    cause_ = Break::kWriteFailed;
    if (earlier_) {
        folder_.expire(label.first_ns, {});  // any file may yet be summed
        catch_up();
    }
    make_room(label.first_ns);
    make_way(1, label);
    if (folder_.begins_file(label)) label.is_full = 1;
    std::optional<Sample> fewer_stacks;
    if (count_stacks(sample) > 2 * kStacksOfRawSample)
        bound_profiles(fewer_stacks.emplace(sample), kStacksOfRawSample);
    folder_.append(label, pack_to_fit(label, fewer_stacks ? *fewer_stacks : sample, encoder_));
    cause_ = Break::kNone;
    add_to_sum(1, label, sample);
}

PendingSums HistoryWriter::pending_sums() const {
    PendingSums pending;
    pending.fill(kNever);
    for (std::uint8_t level = 1; level <= top_level_; level++) {
        const std::optional<Sum>& sum = sums_.at(level);
        if (sum && (level < top_level_ || sum->label.end_ns != partial_end_ns_))
            pending.at(level - 1) = sum->label.first_ns;
    }
    return pending;
}

// A sum that is written early ends there. That of the top level goes on instead, and is replaced:
// nothing would ever merge its pieces, so they would crowd out the past.
void HistoryWriter::make_room(std::uint64_t now_ns) {
    while (const std::optional<std::uint8_t> parts = folder_.expire(now_ns, pending_sums())) {
        if (*parts + 1 < top_level_) {
            write_sum(*parts + 1);
        } else if (std::optional<Sum> partial = sums_.at(top_level_)) {
            folder_.add_partial_sum(partial->label, pack_sum(*partial));
            partial_end_ns_ = partial->label.end_ns;
        }
    }
}

std::string HistoryWriter::pack_to_fit(Label label, const Sample& sample,
                                       LineEncoder& encoder) const {
    std::string entry = pack_entry(label, encoder.lines_of(sample, label.is_full != 0));
    if (entry.size() <= entry_bytes_) return entry;
    Sample thinner = sample;
    label.is_full = label.is_thinned = 1;
    for (std::size_t degree = 0; degree < kThinningDegrees && entry.size() > entry_bytes_;
         degree++) {
        thin(thinner, degree);
        entry = pack_entry(label, encoder.lines_of(thinner, true));
    }
    return entry;
}

std::string HistoryWriter::pack_sum(Sum& sum) const {
    if (sum.label.series >= kFirstThinnedLevel) thin(sum.sample);
    bound_profiles(sum.sample, kStacksOfShortSum);
    LineEncoder encoder(false);
    return pack_to_fit(sum.label, sum.sample, encoder);
}

// Writes the sums, from that level up, that `next` has no place in.
// NOLINTNEXTLINE(misc-no-recursion): once for each level
void HistoryWriter::make_way(std::uint8_t level, const Label& next) {
    for (; level <= top_level_; level++) {
        const std::optional<Sum>& sum = sums_.at(level);
        if (!sum) continue;
        const std::uint64_t period_ns = kLevels.at(level).period_ns;
        if (sum->label.is_followed_by(next) &&
            sum->label.period(period_ns) == next.period(period_ns))
            return;
        write_sum(level);
    }
}

void HistoryWriter::add_to_sum(std::uint8_t level, const Label& label, const Sample& sample) {
    if (level > top_level_) return;
    std::optional<Sum>& sum = sums_.at(level);
    if (!sum) {
        sum = {label, sample};
        sum->label.series = level;
        sum->label.is_full = 1;
        return;
    }
    sum->sample.extend(sample);
    sum->label.end_ns = label.end_ns;
    sum->label.to_unix_ns = std::max(sum->label.to_unix_ns, label.to_unix_ns);
    sum->label.intervals += label.intervals;
    sum->label.is_thinned |= label.is_thinned;
}

// Nothing is forgotten before it is written, so it can be tried again.
// NOLINTNEXTLINE(misc-no-recursion): once for each level
void HistoryWriter::write_sum(std::uint8_t level) {
    std::optional<Sum>& sum = sums_.at(level);
    if (!sum) return;
    make_way(level + 1, sum->label);
    if (level == kDiagnosedLevel) note_findings(*sum);
    folder_.append(sum->label, pack_sum(*sum));
    add_to_sum(level + 1, sum->label, sum->sample);
    sum.reset();
}

void HistoryWriter::note_findings(const Sum& sum) {
    if (sum.label.end_ns <= diagnosed_ns_) return;
    diagnosed_ns_ = sum.label.end_ns;
    std::erase_if(findings_, [&](const auto& known) {
        return known.second.end_ns + kFindingRemembered < sum.label.end_ns;
    });
    const Interval interval = make_interval(sum.sample, {});
    std::size_t written = 0;
    for (const Finding& finding : interval.findings) {
        Seen& seen = findings_[std::string(finding.id) + '\0' + finding.program.key()];
        const bool is_new = finding.cost_ns > kWorsening * seen.cost_ns;
        seen.end_ns = sum.label.end_ns;
        if (!is_new || ++written > kMostNewFindings) continue;
        seen.cost_ns = finding.cost_ns;
        const ProcessRow& row = *finding.program.sum;
        const auto process = sum.sample.processes.find(row.id);
        Label label = sum.label;
        label.series = kFindingSeries;
        label.cost_ns = scaled(1, finding.cost_ns);
        const FindingRecord record{
            std::string(finding.id),
            finding.program.name,
            finding.object,
            row.id.id,
            row.comm,
            row.cgroup,
            process != sum.sample.processes.end() ? process->second.names : RuntimeNames{}};
        folder_.append(label, pack_entry(label, LineEncoder(false).line_of("finding", record)));
    }
}

}  // namespace systoll
