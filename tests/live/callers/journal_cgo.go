// Adds a job that calls from C, which runs on another stack than its Go callers.
package main

// #include <unistd.h>
// __attribute__((noinline)) void poll_from_c(int count) {
//     char byte;
//     while (count-- > 0 && read(0, &byte, 0) == 0) continue;
// }
import "C"

import "runtime"

//go:noinline
func enterC(count int) { C.poll_from_c(C.int(count)) }

func init() {
	// The first thread's stack is above every goroutine's.
	runtime.LockOSThread()
	jobs["c"] = enterC
}
