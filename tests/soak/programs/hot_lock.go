// Eight goroutines share a lock. Fifty wait for jobs, and get one each 5 ms. With "threads", each
// has a thread of its own.
// usage: hot_lock shared|threads
package main

import (
	"fmt"
	"os"
	"runtime"
	"sync"
	"time"
)

func become(name string) {
	if os.Args[1] == "threads" {
		runtime.LockOSThread()
		if err := os.WriteFile("/proc/thread-self/comm", []byte(name), 0); err != nil {
			panic(err)
		}
	}
}

func spin(length time.Duration) {
	for end := time.Now().Add(length); time.Now().Before(end); {
	}
}

func main() {
	var lock sync.Mutex
	jobs := make(chan bool)
	for i := 0; i < 50; i++ {
		go func() {
			become("idle")
			for range jobs {
			}
		}()
	}
	for i := 0; i < 8; i++ {
		go func() {
			become("hot")
			for {
				lock.Lock()
				spin(200 * time.Microsecond)
				lock.Unlock()
				spin(50 * time.Microsecond)
			}
		}()
	}
	fmt.Println("ready")
	for range time.Tick(5 * time.Millisecond) {
		jobs <- true
	}
}
