package report

import (
	"net"
	"os"
	"sync"
	"time"
)

// patience is the longest that a sidecar which has stopped reading can hold up one report.
const patience = 50 * time.Millisecond

// claimPatience is the same for a claim, which needs an answer from a sidecar that may be short of CPU.
const claimPatience = 250 * time.Millisecond

// Client reports to the sidecar if there is one. A hook never depends on it: what cannot be sent at once is dropped.
type Client struct {
	// Endings receives the sidecar's order to end the hook, and Snapshots its requests for a snapshot.
	Endings, Snapshots chan Order

	socket string
	pid1   *os.File

	mutex  sync.Mutex
	conn   *net.UnixConn
	unsent *os.File // pid1, until this connection has carried it
}

// NewClient returns a client that is not yet connected. pid1, unless nil, is a pidfd for the sidecar to watch.
func NewClient(socket string, pid1 *os.File) *Client {
	return &Client{socket: socket, pid1: pid1, Endings: make(chan Order, 1), Snapshots: make(chan Order, 1)}
}

// Connect dials the sidecar unless it is connected already, and says whether it made a new connection.
func (c *Client) Connect() bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.conn != nil {
		return false
	}
	// This cannot block: on a Unix socket with a full backlog, a non-blocking connect fails.
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: c.socket})
	if err != nil {
		return false
	}
	c.conn, c.unsent = conn, c.pid1
	go c.awaitOrder(conn)
	return true
}

// Send writes the messages if connected, and says whether they went.
func (c *Client) Send(messages ...Message) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.conn == nil {
		return false
	}
	var lines []byte
	for _, message := range messages {
		lines = append(lines, message.Encode()...)
	}
	c.conn.SetWriteDeadline(time.Now().Add(patience))
	err := WriteWithFile(c.conn, lines, c.unsent)
	if c.unsent = nil; err != nil {
		// Half a line may have gone, so the stream cannot be continued.
		c.conn.Close()
		c.conn = nil
	}
	return c.conn != nil
}

func (c *Client) awaitOrder(conn *net.UnixConn) {
	order := make([]byte, 1)
	for {
		if _, err := conn.Read(order); err != nil {
			break
		}
		queue := c.Endings
		if Order(order[0]) == SnapshotOrder {
			queue = c.Snapshots
		}
		select {
		case queue <- Order(order[0]):
		default:
		}
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	conn.Close()
	if c.conn == conn {
		c.conn = nil
	}
}

// ClaimStateFile asks the sidecar for the state file of the message's hook, open for writing. It returns nil if there
// is no sidecar, or the sidecar has no such file to give.
func ClaimStateFile(socket string, hook Message) *os.File {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
	if err != nil {
		return nil
	}
	defer conn.Close()
	conn.SetDeadline(time.Now().Add(claimPatience))
	hook.Event = Claim
	conn.Write(hook.Encode())
	answer := FileReader{Conn: conn}
	answer.Read(make([]byte, 1))
	return answer.Take()
}
