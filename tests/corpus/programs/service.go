// An HTTP service, with one of these faults or none:
// lock: each request computes under one lock. template: each opens the same file.
// usage: service lock|template|none PORT
package main

import (
	"net/http"
	"os"
	"sync"
	"time"
)

func main() {
	var shared sync.Mutex
	page := []byte("hello\n")
	if err := os.WriteFile("page.tmpl", page, 0o644); err != nil {
		panic(err)
	}
	panic(http.ListenAndServe("127.0.0.1:"+os.Args[2], http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) {
		switch os.Args[1] {
		case "lock":
			shared.Lock()
			for end := time.Now().Add(300 * time.Microsecond); time.Now().Before(end); {
			}
			shared.Unlock()
		case "template":
			os.ReadFile("page.tmpl")
		}
		reply.Write(page)
	})))
}
