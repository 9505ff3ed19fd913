package hook

import (
	"bufio"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"gracekeeper/wrapper/internal/container"
	"gracekeeper/wrapper/internal/report"
)

// A supervisor listens on an abstract Unix socket, which needs no writable path. It sends each caller its hook's
// latest message and then the outcome. The name can be seen and taken by the whole pod, or by the node with
// hostNetwork, so each side deals only with a process of its own user and container.

const (
	// interruptOrder is the one thing that a caller can say: that preStop has begun, and postStart must end.
	interruptOrder = "I"
	// interruptPatience is how long preStop waits for that: as long as it can take to kill a hook, and some to spare.
	interruptPatience = killWait + time.Second
)

func socketAddress(spec Spec) *net.UnixAddr {
	hash := fnv.New64a() // a container's name and a path would not fit in an address
	fmt.Fprintln(hash, spec.Dir, spec.Container, spec.instance)
	return &net.UnixAddr{Name: fmt.Sprintf("@gracekeeper.%016x.%s", hash.Sum64(), spec.Hook)}
}

// askSupervisor sends an order, if there is one, to the supervisor of a hook in this container. It returns the last
// message that it gets in time, and whether there was any.
func askSupervisor(spec Spec, order string, patience time.Duration) (last report.Message, found bool) {
	if spec.instance == "" {
		return last, false
	}
	conn, err := net.DialUnix("unix", nil, socketAddress(spec))
	if err != nil {
		return last, false
	}
	defer conn.Close()
	if !container.HoldsPeer(conn) {
		return last, false
	}
	conn.SetDeadline(time.Now().Add(patience))
	io.WriteString(conn, order)
	for lines := bufio.NewReaderSize(conn, report.MaxMessage); !found || last.Event.Unfinished(); found = true {
		line, err := lines.ReadSlice('\n')
		if errors.Is(err, os.ErrDeadlineExceeded) && !found {
			return spec.message(report.Running), true // it is there, but frozen
		}
		m, err := report.Decode(line)
		if err != nil {
			break
		}
		last = m
	}
	return last, found
}

// interruptPostStart ends the container's postStart if it is running, and returns when it has ended.
func interruptPostStart(preStop Spec) {
	preStop.Hook = report.PostStart
	askSupervisor(preStop, interruptOrder, interruptPatience)
}

// callers is the supervisor's side of the socket.
type callers struct {
	// interrupt receives when preStop orders the hook's end.
	interrupt chan struct{}

	mutex   sync.Mutex
	last    report.Message
	waiting map[*net.UnixConn]bool
}

func newCallers(spec Spec) *callers {
	return &callers{interrupt: make(chan struct{}, 1), last: spec.message(report.Running), waiting: map[*net.UnixConn]bool{}}
}

// serve answers callers for as long as the process lives.
func (c *callers) serve(listener *net.UnixListener) {
	for {
		conn, err := listener.AcceptUnix()
		if err != nil {
			time.Sleep(redialEvery)
		} else if container.HoldsPeer(conn) {
			go c.attend(conn)
		} else {
			conn.Close()
		}
	}
}

func (c *callers) attend(conn *net.UnixConn) {
	c.mutex.Lock()
	conn.Write(c.last.Encode()) // a socket's buffer holds far more than the two messages that a caller is sent
	c.waiting[conn] = true
	c.mutex.Unlock()

	for order := make([]byte, len(interruptOrder)); ; {
		if _, err := conn.Read(order); err != nil {
			break
		}
		if string(order) == interruptOrder {
			select {
			case c.interrupt <- struct{}{}:
			default:
			}
		}
	}
	c.mutex.Lock()
	delete(c.waiting, conn)
	c.mutex.Unlock()
	conn.Close()
}

// tell gives the outcome to those who wait, and to any who call later.
func (c *callers) tell(outcome report.Message) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.last = outcome
	for conn := range c.waiting {
		conn.Write(outcome.Encode())
	}
}
