// Asks a service 16 things at once, again and again. When it is sick it keeps only two connections.
// usage: fanout sick|cured PORT
package main

import (
	"io"
	"net/http"
	"os"
	"sync"
	"time"
)

func main() {
	transport := &http.Transport{}
	if os.Args[1] == "cured" {
		transport.MaxIdleConnsPerHost = 64
	}
	client := http.Client{Transport: transport}
	for ; ; time.Sleep(5 * time.Millisecond) {
		var asked sync.WaitGroup
		for i := 0; i < 16; i++ {
			asked.Add(1)
			go func() {
				defer asked.Done()
				if reply, err := client.Get("http://127.0.0.1:" + os.Args[2]); err == nil {
					io.Copy(io.Discard, reply.Body)
					reply.Body.Close()
				}
			}()
		}
		asked.Wait()
	}
}
