// split compute|sleep SECONDS: spends 60, 30 and 10% of that time in three functions.
package main

import (
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"
)

var sleeps = os.Args[1] == "sleep"
var result uint64

// A goroutine in time.Sleep has no thread, so it sleeps in a call of its own.
//
//go:noinline
func spend(parts uint64) {
	if sleeps {
		syscall.Nanosleep(&syscall.Timespec{Nsec: int64(2000000 * parts)}, nil)
		return
	}
	value := result
	for i := uint64(0); i < 100000*parts; i++ {
		value = (value*31 + i) ^ (value >> 7)
	}
	result = value
}

//go:noinline
func sixty() { spend(6) }

//go:noinline
func thirty() { spend(3) }

//go:noinline
func ten() { spend(1) }

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[2], 64)
	fmt.Println("ready")
	for start := time.Now(); time.Since(start).Seconds() < seconds; {
		sixty()
		thirty()
		ten()
	}
}
