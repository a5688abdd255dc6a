// Every rule by which a wait is judged: its name, a number of its own among those of its state and
// cause, and what a report says of it. Recordings keep the numbers.
//
// JSON gives each row's `rule`. These come from the kernel's state, and the first that fits
// decides.
//
// - `stopped` (held, process): Stopped by a signal or a debugger.
// - `reclaim` (held, memory): Asleep in reclaim, or in what the kernel counts as a memory stall.
//   Where it fails: Without PSI, swapping in is `io` and `memory.high` is `kernel`.
// - `io` (held, disk): The kernel says that it waits for I/O. Where it fails: Background work
//   counts too.
// - `kernel_lock` (held, lock): Between `contention_begin` and `contention_end`. Where it fails:
//   Needs Linux 5.19. Spinning is CPU time.
// - `filesystem`, `kernel` (held, disk or other): Any other sleep that cannot be interrupted, in a
//   call on a file or not.
// - `file_lock` (held, lock): `flock` or `fcntl`. Where it fails: A standby that waits for its turn
//   on purpose.
// - `mutex` (held, lock): A futex call that only mutexes make: on the value 2, on an owner's id, or
//   with priority inheritance.
// - `futex` (unknown, lock): Any other futex, or a semaphore, unless its stack tells.
// - `join` (idle, process): A futex that an exiting thread woke, whose own time is counted already.
// - `nagle` (held, network): A wait on a TCP socket without `TCP_NODELAY`, after a write that left
//   only in the wait's second half, where ACKs are known to be late and few packets were in flight.
//   Where it fails: A client that thinks for longer than the stall hides a server's.
// - `request` (idle, network): `accept`, or a read on a socket that it accepted or bound. Where it
//   fails: A client that is slow in the middle of a request.
// - `reply` (held, network): A read on a socket that it connected, and sent on just before: for
//   TCP, within twice the wait and 10 ms. Where it fails: A long poll for work, such as `BLPOP`,
//   looks the same.
// - `socket` (unknown, network): The same with no such request: a download, or a subscription.
// - `connecting`, `socket_full` (held, network): `connect`, or a write to a socket.
// - `child_reply`, `parked`, `pipe` (held, idle or unknown; process): A read from a pipe or socket
//   pair that is ended by its child after it wrote or forked; by its parent; by anyone else. Where
//   it fails: A child that asks its parent.
// - `pipe_full` (held, process): A write to a pipe.
// - `child`, `old_child` (held or unknown, process): `wait4` and its like; unknown if it began
//   before the trace. Where it fails: A supervisor that starts during the trace.
// - `async_io` (held, disk): `io_getevents` that returns events; a ring's wait, a poll or a read of
//   an eventfd during which an asynchronous block request of the thread's completed. Where it
//   fails: Another thread waits for the completions.
// - `timer` (idle, timer): A sleep, or a wait that timed out.
// - `signal`, `input` (idle): A wait for a signal, a terminal or an eventfd.
// - `poll`, `other` (unknown, other): What is left, such as a ring's wait for a socket, and FUSE.
// - `run_queue` (held, cpu): The scheduler's own figure.
//
// A `poll`, `select` or `epoll_wait` is judged by what the thread does next: the rule and the
// object are those of the first descriptor that it acts on within four calls. If another thread
// does that, the wait is `poll`, or `request` if `epoll_wait` found an accepted socket ready. One
// that times out, or has not ended, is `reply` or `connecting` if the TCP connection that the
// thread last wrote to is still unanswered. In a process of one thread, the first 64 descriptors
// are searched for such a connection too. One that has sent over twice the segments that it
// received is taken for a one-way stream.
//
// After a stop, `restart_syscall` counts as the call that it resumes. Packets that a kernel thread
// delivers, with threaded NAPI or PREEMPT_RT, count as an interrupt's.
//
// Most runtimes park a thread in the same way for a lock and for a job. So waits on a futex,
// sleeps, and polls that a signal ends are judged again in user space, from the profile's samples
// of them. Each kind of wait is divided as its samples are. With `--no-profile` a parked thread is
// unknown.
//
// - `mutex` (held, lock): A lock's frames: an rwlock, Java's `synchronized` or `ReentrantLock`,
//   Python's `with lock`, Rust's `Mutex`.
// - `gil`, `pause` (held, lock or other): It waits for Python's GIL; the runtime has stopped it for
//   a collection or a safepoint.
// - `parked`, `join` (idle, process): The frames of a pool, of the runtime's own threads or of a
//   join; those of a condition, a queue or a `Semaphore`, with no request in hand.
// - `in_request` (held, process): Any other futex, with a request in hand.
// - `signal_turn` (held, process): The same if another process ends it, or a poll that a signal
//   ends. Postgres's backends wait for locks so.
// - `delay` (held, timer): A sleep, with a request in hand.
//
// A thread has a request in hand from its read on an accepted socket until the reply is written
// there. If a request has been unanswered since before the trace, it goes to the thread that fell
// asleep within a second after it came. A poll has one only in a process that serves a single
// client.
//
// Each interval gets its part of a wait that has not ended. That part has no waker. A poll goes by
// a sample of the thread's earlier polls. With no such past, one that has lasted 100 ms is idle in
// an event loop (`events`), and unknown on one descriptor. Where a thread's polls have been both
// held up and idle, its TCP connections are searched instead, and the poll is unknown if they
// cannot tell. Where signals end some of a server's polls, one that has not ended is `signal_turn`
// with a request in hand, and `request` without.
//
// Past the budget, waits are timed from switch to switch, with no syscall probe. The thread's
// state, the waker and the descriptor judge a wait as above. For `epoll_wait` the descriptor is the
// one that became ready, and a `poll` of one descriptor goes by that one. Where those do not tell,
// it is judged as one that has not ended. Sleep that nothing was seen of is `unseen`, and unknown.
RULE(IO, HELD, DISK, 0, "I/O")
RULE(FILESYSTEM, HELD, DISK, 1, "the filesystem")
RULE(ASYNC_IO, HELD, DISK, 2, "its own asynchronous I/O")
RULE(MUTEX, HELD, LOCK, 0, "a mutex")
RULE(TURN, HELD, LOCK, 1, "threads that take turns")
RULE(FILE_LOCK, HELD, LOCK, 2, "a file lock")
RULE(KERNEL_LOCK, HELD, LOCK, 3, "a lock in the kernel")
RULE(GIL, HELD, LOCK, 4, "the GIL")
RULE(REPLY, HELD, NETWORK, 0, "a reply")
RULE(CONNECTING, HELD, NETWORK, 1, "a connection")
RULE(SOCKET_FULL, HELD, NETWORK, 2, "room to send")
RULE(NAGLE, HELD, NETWORK, 3, "its own data to be sent")
RULE(CHILD, HELD, PROCESS, 0, "a child")
RULE(CHILD_REPLY, HELD, PROCESS, 1, "a child's output")
RULE(PIPE_FULL, HELD, PROCESS, 2, "room to write")
RULE(SIGNAL_TURN, HELD, PROCESS, 3, "processes that take turns")
RULE(STOPPED, HELD, PROCESS, 4, "the end of a stop")
RULE(IN_REQUEST, HELD, PROCESS, 5, "another thread or process")
RULE(DELAY, HELD, TIMER, 0, "a timer")
RULE(RUN_QUEUE, HELD, CPU, 0, "a CPU")
RULE(RECLAIM, HELD, MEMORY, 0, "memory")
RULE(KERNEL, HELD, OTHER, 0, "the kernel")
RULE(PAUSE, HELD, OTHER, 1, "the end of its runtime's pause")
RULE(REQUEST, IDLE, NETWORK, 0, "a new request")
RULE(PARKED, IDLE, PROCESS, 0, "work")
RULE(JOIN, IDLE, PROCESS, 1, "a thread to end")
RULE(SIGNAL, IDLE, PROCESS, 2, "a signal")
RULE(TIMER, IDLE, TIMER, 0, "a timer")
RULE(EVENTS, IDLE, OTHER, 0, "any event")
RULE(INPUT, IDLE, OTHER, 1, "input")
RULE(FUTEX, UNKNOWN, LOCK, 0, "a lock, or work")
RULE(SOCKET, UNKNOWN, NETWORK, 0, "data from a peer")
RULE(PIPE, UNKNOWN, PROCESS, 0, "data from a process")
RULE(OLD_CHILD, UNKNOWN, PROCESS, 1, "a child that it may only watch")
RULE(POLL, UNKNOWN, OTHER, 0, "a reply, or work")
RULE(OTHER, UNKNOWN, OTHER, 1, "something else")
RULE(UNSEEN, UNKNOWN, OTHER, 2, "something that no sample caught")
