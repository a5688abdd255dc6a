#include "symbols/go/goroutines.h"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>

#include "base/word_lists.h"

namespace systoll {
namespace {

constexpr std::uint64_t kMostGoroutinesRead = 2048;
constexpr std::size_t kMostWalks = 256;
constexpr std::size_t kWalksOfAKind = 8;
constexpr std::size_t kDeepestWalk = 16;
constexpr std::size_t kMostPlaces = 4;

// A select or a receive is also how an idle one waits for work.
constexpr auto kGoWaits = std::to_array<std::pair<const char*, std::string_view>>({
    {kGoroutineLock, "*.runtime_SemacquireMutex* *.runtime_SemacquireRWMutex*"},
    {"room in a channel", "runtime.chansend*"},
    {"a WaitGroup", "sync.(*WaitGroup).Wait"},
    {"a condition", "sync.runtime_notifyListWait"},
    {"a channel", "runtime.chanrecv* runtime.selectgo"},
});

// The start of the runtime's `g`, which is the same from Go 1.18 on.
struct Goroutine {
    std::uint64_t stack_low, stack_high;
    std::array<std::uint64_t, 4> unused;
    std::uint64_t thread;
    std::uint64_t sp, pc, self;
    std::array<std::uint64_t, 2> unused_too;
    std::array<std::uint64_t, 2> frame_pointers;  // the first from Go 1.25 on

    [[nodiscard]] bool has_in_stack(std::uint64_t address) const {
        return address >= sp && address < stack_high;
    }
};

// Empty if it has run meanwhile, since its stack may then hold anything.
StackRef stack_of(const Goroutine& goroutine, const ProcessMemory& memory,
                  const AddFrames& add_frames) {
    std::vector<FrameRef> frames;
    const auto [newer, older] = goroutine.frame_pointers;
    for (std::uint64_t fp = goroutine.has_in_stack(newer) ? newer : older;
         goroutine.has_in_stack(fp) && frames.size() < kDeepestWalk;) {
        const auto [callers_fp, pc] = memory.value_at<std::array<std::uint64_t, 2>>(fp);
        add_frames(pc - 1, frames);
        if (frames.back()->address != 0) {  // it is in no function
            frames.pop_back();
            break;
        }
        fp = callers_fp > fp ? callers_fp : 0;
    }
    const auto after = memory.value_at<Goroutine>(goroutine.self);
    if (after.thread != 0 || after.sp != goroutine.sp) frames.clear();
    std::ranges::reverse(frames);
    return make_stack(std::move(frames));
}

// Its place in kGoWaits, or past their end.
std::size_t wait_of(const CallStack& stack) {
    if (stack.frames.empty() || stack.frames[stack.code()]->layer < Layer::kPackage)
        return kGoWaits.size();
    std::size_t wait = 0;
    while (wait < kGoWaits.size() && std::ranges::none_of(
                                         stack.frames,
                                         [&](const FrameRef& frame) {
                                             return is_in(kGoWaits.at(wait).second,
                                                          frame->function);
                                         }))
        wait++;
    return wait;
}

}  // namespace

std::vector<ParkedGoroutines> find_parked_goroutines(const ProcessMemory& memory,
                                                     std::uint64_t list,
                                                     const AddFrames& add_frames) {
    const auto [first, count] = memory.value_at<std::array<std::uint64_t, 2>>(list);
    const std::uint64_t step = count / kMostGoroutinesRead + 1;
    // Those that have used as much of their stacks are mostly at the same place.
    std::map<std::uint64_t, std::vector<Goroutine>> by_depth;
    for (std::uint64_t i = 0; i < count / step; i++) {
        const auto address = memory.value_at<std::uint64_t>(first + i * step * sizeof(first));
        const auto goroutine = memory.value_at<Goroutine>(address);
        if (address == 0 || goroutine.self != address) return {};
        if (goroutine.thread == 0 && goroutine.sp != 0)
            by_depth[goroutine.stack_high - goroutine.sp].push_back(goroutine);
    }
    std::map<std::pair<std::size_t, std::string>, ParkedGoroutines> places;
    for (const auto& [depth, alike] : by_depth | std::views::take(kMostWalks)) {
        const std::size_t walks = std::min(
            alike.size(), std::clamp<std::size_t>(kMostWalks / by_depth.size(), 1, kWalksOfAKind));
        for (std::size_t i = 0; i < walks; i++) {
            const std::size_t from = i * alike.size() / walks;
            const std::size_t stands_for = step * ((i + 1) * alike.size() / walks - from);
            const StackRef stack = stack_of(alike[from], memory, add_frames);
            const std::size_t wait = wait_of(*stack);
            if (wait == kGoWaits.size()) continue;
            ParkedGoroutines& place = places[{wait, stack->code_text()}];
            place = {kGoWaits.at(wait).first, stack->code_text(), place.count + stands_for,
                     place.is_estimated || stands_for > 1};
        }
    }
    std::multimap<std::pair<std::size_t, std::uint64_t>, ParkedGoroutines> order;
    for (const auto& [key, place] : places)
        order.emplace(std::pair(key.first, ~place.count), place);
    std::vector<ParkedGoroutines> parked;
    for (const auto& [key, place] : order | std::views::take(kMostPlaces)) parked.push_back(place);
    return parked;
}

}  // namespace systoll
