// service PORT
package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"time"
)

var word = regexp.MustCompile(`\w+`)

func load_items() (items [][]string) {
	for id := 0; id < 100; id++ {
		items = append(items, word.FindAllString(fmt.Sprint("item number ", id), -1))
	}
	return items
}

func render_report() {
	for end := time.Now().Add(20 * time.Millisecond); time.Now().Before(end); {
	}
}

func main() {
	http.ListenAndServe("127.0.0.1:"+os.Args[1], http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/slow" {
			render_report()
		}
		json.NewEncoder(out).Encode(load_items())
	}))
}
