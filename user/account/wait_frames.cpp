#include "account/wait_frames.h"

#include <array>
#include <ranges>
#include <unordered_map>

#include "base/text.h"
#include "base/word_lists.h"

namespace systoll {
namespace {

using enum Purpose;

struct WaitFrames {
    Purpose purpose;  // kUnknown for those that only lead to another
    std::string_view functions;
};

constexpr std::size_t kMostKnownFrames = 1 << 16;

// The first that has a function decides. Python's are written as FILE:NAME.
constexpr std::array kWaitFrames{
    // C, C++ and Rust
    WaitFrames{kWork,
               "tokio::runtime::park::Inner::park* tokio::runtime::park::CachedParkThread::park* "
               "tokio::runtime::scheduler::multi_thread::park::* "
               "tokio::runtime::blocking::pool::Inner::run rayon_core::sleep::*"},
    WaitFrames{kLock,
               "*pthread_rwlock_* *pthread_mutex_* *lll_lock_wait* *Mutex::lock_contended* "
               "*RwLock::read_contended* *RwLock::write_contended* *RawMutex::lock_slow* "
               "*RawRwLock::lock_* *::Mutex::LockSlow*"},
    WaitFrames{kThread, "*pthread_join* *pthread_clockjoin* std::thread::join*"},
    WaitFrames{kCondition,
               "*pthread_cond_* std::condition_variable::* *Condvar::wait* std::thread::park* "
               "*Parker::park* uv_cond_*"},
    WaitFrames{kWork, "uv_sem_wait gomp_thread_start"},
    // CPython
    WaitFrames{kLock,
               "lock_PyThread_acquire_lock rlock_acquire __init__.py:acquire "
               "*_ModuleLock.acquire*"},
    WaitFrames{kThread,
               "threading.py:_wait_for_tstate_lock threading.py:join threading.py:_shutdown"},
    WaitFrames{kWork, "thread.py:_worker handlers.py:dequeue pool.py:worker pool.py:_handle_tasks"},
    WaitFrames{kCondition,
               "threading.py:acquire threading.py:wait threading.py:wait_for queue.py:get "
               "queue.py:put queues.py:get "
               "queues.py:_feed synchronize.py:__enter__ _queue_SimpleQueue_get* _queue.cpython-*"},
    // HotSpot
    WaitFrames{kLock,
               "ObjectMonitor::enter* ObjectMonitor::EnterI* "
               "java.util.concurrent.locks.Reentrant* java.util.concurrent.locks.StampedLock*"},
    WaitFrames{kThread, "java.lang.Thread.join *DestroyJavaVM*"},
    WaitFrames{kWork,
               "java.util.concurrent.ThreadPoolExecutor.getTask "
               "java.util.concurrent.ForkJoinPool.awaitWork java.util.TimerThread.mainLoop "
               "java.lang.ref.* Monitor::wait* os::signal_wait*"},
    WaitFrames{kCondition,
               "ObjectMonitor::wait* java.lang.Object.wait* *$ConditionObject.await* "
               "java.util.concurrent.locks.LockSupport.park* java.util.concurrent.Semaphore*"},
    WaitFrames{kUnknown,
               "jdk.internal.misc.Unsafe.* java.util.concurrent.locks.* *Queue.take *Queue.poll "
               "java.util.concurrent.ForkJoinPool.unmanagedBlock "
               "java.util.concurrent.ForkJoinPool.managedBlock "
               "java.util.concurrent.SynchronousQueue* java.util.concurrent.LinkedBlocking* "
               "java.util.concurrent.ScheduledThreadPoolExecutor$DelayedWorkQueue*"},
    // Go's goroutines wait without their threads.
    WaitFrames{kWork, "runtime.notetsleepg runtime.notesleep"},
};

std::optional<Purpose> look_up(const StackFrame& frame) {
    const std::string& name = frame.function;
    const std::string in_file =
        std::string(last_part(frame.file)) + ':' + name.substr(name.rfind('.') + 1);
    for (const auto& [purpose, functions] : kWaitFrames) {
        if (is_in(functions, name) || (frame.layer == Layer::kService && is_in(functions, in_file)))
            return purpose;
    }
    return std::nullopt;
}

std::optional<Purpose> purpose_of_frame(const StackFrame& frame) {
    thread_local std::unordered_map<std::uint64_t, std::optional<Purpose>> known;
    if (known.size() >= kMostKnownFrames) known.clear();
    const auto [place, is_new] = known.try_emplace(frame.function_hash);
    if (is_new) place->second = look_up(frame);
    return place->second;
}

}  // namespace

// A lock is built on a condition, and a pool on a queue, so the outermost of those frames decides.
Purpose purpose_of(const CallStack& stack) {
    if (stack.frames.empty()) return kUnknown;
    if (const RuntimeWork work = stack.work(); work != RuntimeWork::kNone) {
        if (work == RuntimeWork::kGil) return kGil;
        const bool runs_program = stack.frames[stack.code()]->layer >= Layer::kService;
        return runs_program && work != RuntimeWork::kScheduler ? kPause : kWork;
    }
    Purpose purpose = kUnknown;
    for (const FrameRef& frame : stack.frames | std::views::reverse) {
        const std::optional<Purpose> own = purpose_of_frame(*frame);
        if (own.value_or(kUnknown) != kUnknown) {
            purpose = own.value_or(kUnknown);
        } else if (!own && frame->layer >= Layer::kService) {
            return frame->enters_with && purpose == kUnknown ? kLock : purpose;
        }
    }
    return purpose;
}

}  // namespace systoll
