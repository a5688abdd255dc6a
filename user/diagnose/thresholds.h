// Every number by which a pattern decides. Besides these there is only "more than half".
#pragma once

#include "base/clock.h"

namespace systoll {

// ---- What is worth a finding ----

// Of a program's active time: for a fault of the host's, which every program there pays for; for a
// cause with a known cure; for one that is also a part of much sound work; and for any other.
constexpr double kSmallShare = 0.03;
constexpr double kFairShare = 0.1;
constexpr double kNotableShare = 0.2;
constexpr double kLargeShare = 0.3;
// A cause is named for calls of which this many are alike.
constexpr double kMostOfThem = 0.75;
// Of the span. A wait costs no CPU, so it has to be longer to matter.
constexpr double kLeastCpuOfSpan = 0.005;
constexpr double kLeastWaitOfSpan = 0.05;
// Less can be a program's start-up, or one hiccup of the host.
constexpr double kShortestTroubleNs = 50 * kMillisecond;

// ---- How often makes a pattern: a delay, a dear operation, a set-up, a cheap call ----

constexpr double kRepeatedDelays = 3;
constexpr double kRepeatedOperations = 10;
constexpr double kRepeatedSetUps = 100;
constexpr double kRepeatedCalls = 1000;
// A head and a body each way. More calls for one message are piecemeal.
constexpr double kCallsForAMessage = 4;

// ---- Sizes ----

// Below this the call costs more than the copying.
constexpr double kSmallIoBytes = 512;
// A page: from here on, moving data is a program's job.
constexpr double kBulkBytes = 4096;
// From here on a disk is bound by its bandwidth, and a read is no block of a database's.
constexpr double kLargeIoBytes = 64 << 10;
// Any host's cache has room for less.
constexpr double kMuchDataBytes = 8 << 20;

// ---- Times ----

// About what a wake-up costs, so a thread or a poll that takes less has done nothing else.
constexpr double kNoWorkNs = 20 * kMicrosecond;
// A poll or a nap that is shorter saves no CPU time.
constexpr double kShortestRestNs = 200 * kMicrosecond;
// A round trip within a data centre takes less, and so does a turn of a sound event loop.
constexpr double kPromptNs = 2 * kMillisecond;
// Nearly all of a process that takes less CPU time goes on starting and ending.
constexpr double kShortLifeNs = 5 * kMillisecond;
// Longer than the scheduler's time slices, which delay a sound service on a busy host.
constexpr double kSlowNs = 10 * kMillisecond;
// TCP has tried again by then, and clients begin to give up.
constexpr double kHungNs = 2 * kSecond;

// ---- Ratios ----

// An order of magnitude: a tail to its median, one peer to the others, the trips of one request.
constexpr double kUnlikeRatio = 10;
// Of what is read to what is used, or of threads that queue to those that run.
constexpr double kWasteRatio = 4;
// Two threads on one CPU wait as long as they run, and are still served fairly.
constexpr double kStarvedRatio = 1.5;
// A second, in a guest. At a microsecond each, that is 5% of a CPU.
constexpr double kManyExits = 50'000;

// ---- Gains ----

// The measured cost can be a fifth too high. It leaves out the refilling of caches, which can
// double it, and the program's own work for each call, which takes an interpreter about a
// microsecond.
constexpr double kLeastGain = 0.8;
constexpr double kOwnWorkOfACallNs = kMicrosecond;

}  // namespace systoll
