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

}  // namespace

HistoryWriter::HistoryWriter(const std::string& path, Keep keep, RecordingHeader header)
    : folder_(path, keep),
      header_(std::move(header)),
      top_level_(keep.top_level()),
      earlier_(std::make_unique<Catalog>(path)) {
    folder_.adopt(*earlier_);
    find_unsummed();
    if (earlier_->samples().empty()) return;
    const Entry& last = *std::ranges::max(earlier_->samples(), {}, &Entry::end_ns);
    last_ = static_cast<const Label&>(last);
    try {
        if (EntryReader().header_of(last).host.boot_id != header_.host.boot_id)
            cause_ = Break::kReboot;
    } catch (const Error&) {
        cause_ = Break::kRestart;
    }
    last_.end_ns = std::max(last_.end_ns, diagnosed_ns_);
    // A damaged file keeps its name, which is that of its place.
    if (!earlier_->damaged().empty()) last_.end_ns++;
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
    if (label.cause == Break::kWriteFailed) folder_.expire(label.end_ns);  // which may make room
    if (earlier_) catch_up();
    make_way(1, label);
    if (folder_.begins_file(0)) label.is_full = 1;
    folder_.append(label, encoder_.lines_of(sample, label.is_full != 0));
    cause_ = Break::kNone;
    add_to_sum(1, label, sample);
    folder_.expire(label.end_ns);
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
}

// Nothing is forgotten before it is written, so it can be tried again.
// NOLINTNEXTLINE(misc-no-recursion): once for each level
void HistoryWriter::write_sum(std::uint8_t level) {
    std::optional<Sum>& sum = sums_.at(level);
    if (!sum) return;
    make_way(level + 1, sum->label);
    if (level == kDiagnosedLevel) note_findings(*sum);
    if (level >= kFirstThinnedLevel) thin(sum->sample);
    folder_.append(sum->label, LineEncoder(false).lines_of(sum->sample, true));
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
        folder_.append(
            label, LineEncoder(false).line_of(
                       "finding",
                       FindingRecord{std::string(finding.id), finding.program.name, finding.object,
                                     row.id.id, row.comm, row.cgroup,
                                     process != sum.sample.processes.end() ? process->second.names
                                                                           : RuntimeNames{}}));
    }
}

}  // namespace systoll
