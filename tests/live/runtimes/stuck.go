// Serves HTTP to its own clients. Two handlers take two locks in opposite orders, so that every
// later request waits. With an argument it has no server, and only sends that no one receives.
package main

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"time"
)

var accounts, ledger sync.Mutex

//go:noinline
func transfer(first, second *sync.Mutex) {
	first.Lock()
	time.Sleep(100 * time.Millisecond)
	second.Lock()
}

func publish(results chan int) {
	results <- 1
}

func main() {
	if len(os.Args) > 1 {
		for i := 0; i < 300; i++ {
			go publish(make(chan int))
		}
	} else {
		listener, _ := net.Listen("tcp", "127.0.0.1:0")
		http.HandleFunc("/in", func(http.ResponseWriter, *http.Request) { transfer(&accounts, &ledger) })
		http.HandleFunc("/out", func(http.ResponseWriter, *http.Request) { transfer(&ledger, &accounts) })
		go http.Serve(listener, nil)
		for _, path := range []string{"/in", "/out", "/in", "/in", "/out"} {
			client, _ := net.Dial("tcp", listener.Addr().String())
			defer client.Close()
			fmt.Fprintf(client, "GET %s HTTP/1.1\r\nHost: here\r\n\r\n", path)
		}
		time.Sleep(2 * time.Second)
	}
	fmt.Println("ready")
	time.Sleep(time.Minute)
}
