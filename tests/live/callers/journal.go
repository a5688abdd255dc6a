// Makes nearly all of its syscalls in one way, which its first argument picks.
package main

import (
	"bufio"
	"os"
	"strconv"
	"time"
)

type journal struct{ out *bufio.Writer }

//go:noinline
func (j journal) commit() {
	j.out.WriteByte('.')
	j.out.Flush()
}

// It is inlined.
func (j journal) save() { j.commit() }

func keepJournal(count int) {
	file, err := os.Create(os.DevNull)
	if err != nil {
		panic(err)
	}
	j := journal{bufio.NewWriter(file)}
	for ; count > 0; count-- {
		j.save()
	}
}

// The scheduler makes the calls, on a stack of its own.
func doze(count int) {
	for ; count > 0; count-- {
		time.Sleep(20 * time.Microsecond)
	}
}

var jobs = map[string]func(int){"journal": keepJournal, "doze": doze}

func main() {
	count, _ := strconv.Atoi(os.Args[2])
	jobs[os.Args[1]](count)
}
