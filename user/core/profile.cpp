#include "core/profile.h"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <ranges>
#include <unordered_map>

#include "base/text.h"
#include "base/word_lists.h"
#include "core/sample.h"

namespace systoll {
namespace {

// A package's file is named from the folder that packages are in, and `__init__.py` with its own.
std::string_view short_path(std::string_view path) {
    for (const std::string_view folder : {"-packages/", "/node_modules/", "/lib/python3"}) {
        if (const std::size_t place = path.rfind(folder); place != std::string_view::npos)
            return path.substr(path.find('/', place + 1) + 1);
    }
    const std::string_view name = last_part(path);
    if (path.starts_with("node:") || name.size() == path.size()) return path;
    if (!name.starts_with("__") && !name.starts_with("index.")) return name;
    return path.substr(path.size() - name.size() - 1 -
                       last_part(path.substr(0, path.size() - name.size() - 1)).size());
}

// An idle pool says less than anything that is at work.
std::uint64_t weight_of(const StackTime& time) {
    constexpr std::uint64_t kIdleDiscount = 1000;
    return is_idle(time.rule) ? time.ns / kIdleDiscount : time.ns;
}

StackRef code_alone(const CallStack& stack) {
    if (stack.frames.empty()) return other_stacks();
    StackFrame code = *stack.frames[stack.code()];
    code.line = 0;
    code.work = stack.work();
    return make_stack({other_stacks()->frames[0], make_frame(std::move(code))});
}

// Applies `coarsen` to all but the `kept` heaviest.
void coarsen_lightest(const std::vector<Profile*>& profiles, std::size_t kept,
                      StackRef (*coarsen)(const CallStack&)) {
    std::vector<std::tuple<std::uint64_t, std::uint64_t, std::size_t>> order;
    for (std::size_t owner = 0; owner < profiles.size(); owner++) {
        for (const auto& [key, time] : *profiles[owner]) {
            if (time.stack->hash != other_stacks()->hash)
                order.emplace_back(weight_of(time), key, owner);
        }
    }
    if (order.size() <= kept) return;
    std::ranges::nth_element(order, order.begin() + static_cast<std::ptrdiff_t>(kept),
                             std::greater{});
    for (const auto& [weight, key, owner] : std::span(order).subspan(kept)) {
        StackTime time = std::move(profiles[owner]->extract(key).mapped());
        time.stack = coarsen(*time.stack);
        time.object = nullptr;
        add_time(*profiles[owner], time);
    }
}

}  // namespace

std::string StackFrame::text(bool with_line) const {
    if (file.empty()) return function;
    return with_line && line > 0 ? fmt::format("{} ({}:{})", function, short_path(file), line)
                                 : fmt::format("{} ({})", function, short_path(file));
}

// The list begins outside all brackets and after a name, and is followed by no inner name.
std::string_view StackFrame::brief_function() const {
    const std::string_view name = function;
    std::size_t list = name.size();
    int depth = 0;
    for (std::size_t i = 1; i < name.size(); i++) {
        if (depth == 0 && name[i] == ':') list = name.size();
        if (depth == 0 && name[i] == '(' && name[i - 1] != '.' && name[i - 1] != ':') list = i;
        if (std::string_view("(<{").find(name[i]) != std::string_view::npos) depth++;
        if (std::string_view(")>}").find(name[i]) != std::string_view::npos && depth > 0) depth--;
    }
    return name.substr(0, list);
}

FrameRef make_frame(StackFrame frame) {
    struct Pool {
        std::mutex mutex;
        std::unordered_map<std::uint64_t, std::weak_ptr<const StackFrame>> frames;
        std::size_t swept_size = 0;
    };
    static Pool& pool = *new Pool;  // other threads may outlive the statics
    const std::hash<std::string> hash;
    frame.function_hash = mix(mix(hash(frame.function), hash(frame.file)), hash(frame.build_id));
    frame.hash =
        mix(mix(frame.function_hash, 2 * std::uint64_t{frame.line} + (frame.enters_with ? 1 : 0)),
            static_cast<std::uint64_t>(frame.layer) << 8 | static_cast<std::uint64_t>(frame.work));
    const std::scoped_lock lock(pool.mutex);
    if (pool.frames.size() > 2 * pool.swept_size + kMostStacks) {
        std::erase_if(pool.frames, [](const auto& entry) { return entry.second.expired(); });
        pool.swept_size = pool.frames.size();
    }
    std::weak_ptr<const StackFrame>& known = pool.frames[frame.hash];
    FrameRef shared = known.lock();
    if (!shared) known = shared = std::make_shared<const StackFrame>(std::move(frame));
    return shared;
}

std::size_t CallStack::code() const {
    std::size_t best = 0;
    for (std::size_t i = 1; i < frames.size(); i++) {
        const bool says_less =
            frames[i]->layer == frames[best]->layer && frames[i]->function == kUnnamed;
        if (frames[i]->layer >= frames[best]->layer && !says_less) best = i;
    }
    return best;
}

std::vector<const StackFrame*> CallStack::callers(std::size_t most) const {
    constexpr std::string_view kNameless =
        "(anonymous) *<genexpr> std::thread::_State_impl* std::_Function_handler*";
    std::vector<const StackFrame*> found{frames[code()].get()};
    for (std::size_t i = code(); i-- > 0 && found.size() <= most;) {
        const StackFrame& frame = *frames[i];
        if (frame.layer == found[0]->layer && frame.address == 0 &&
            !is_in(kNameless, frame.function) && frame.function_hash != found.back()->function_hash)
            found.push_back(&frame);
    }
    return found;
}

std::string CallStack::code_text(bool with_line) const {
    constexpr std::size_t kCallersNamed = 2;
    if (frames.empty()) return "";
    std::string text = frames[code()]->brief_text(with_line);
    std::size_t named = 0;
    for (const StackFrame* frame : callers(frames.size()) | std::views::drop(1)) {
        if (frame->function != "<module>" && named++ < kCallersNamed)
            text += " < " + std::string(frame->brief_function());
    }
    return text;
}

RuntimeWork CallStack::work() const {
    RuntimeWork work = RuntimeWork::kNone;
    for (const FrameRef& frame : frames) work = std::max(work, frame->work);
    return work;
}

StackRef make_stack(std::vector<FrameRef> frames, bool is_cut) {
    std::uint64_t hash = is_cut ? 1 : 2;
    for (const FrameRef& frame : frames) hash = mix(hash, frame->hash);
    return std::make_shared<const CallStack>(CallStack{std::move(frames), is_cut, hash});
}

const StackRef& other_stacks() {
    static const StackRef stack = make_stack({make_frame({"(other)", Layer::kStub})});
    return stack;
}

void add_time(Profile& profile, const StackTime& time) {
    const std::uint64_t kind =
        make_row_key(static_cast<std::uint32_t>(time.doing), time.rule, time.call);
    const auto [place, is_new] =
        profile.try_emplace(mix(mix(time.stack->hash, kind), hash_of(time.object)), time);
    if (is_new) return;
    place->second.ns += time.ns;
    place->second.samples += time.samples;
    place->second.thinned_ns += time.thinned_ns;
}

void bound_profiles(const std::vector<Profile*>& profiles, std::size_t kept) {
    std::size_t count = 0;
    for (const Profile* profile : profiles) {
        for (const auto& [key, time] : *profile)
            count += time.stack->hash != other_stacks()->hash ? 1 : 0;
    }
    if (count <= 2 * kept) return;
    coarsen_lightest(profiles, kept, code_alone);
    coarsen_lightest(profiles, kept + kept / 2, [](const CallStack&) { return other_stacks(); });
}

std::size_t count_stacks(const Sample& sample) {
    std::size_t count = 0;
    for (const auto& [id, process] : sample.processes) count += process.profile.size();
    return count;
}

void bound_profiles(Sample& sample, std::size_t kept) {
    if (count_stacks(sample) <= 2 * kept) return;
    std::vector<Profile*> profiles;
    for (auto& [id, process] : sample.processes) {
        if (!process.profile.empty()) profiles.push_back(&process.profile);
    }
    bound_profiles(profiles, kept);
}

}  // namespace systoll
