package observe

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	clients = 4
	// requestInterval is the least time between the starts of one client's requests.
	requestInterval = 100 * time.Millisecond
)

// networkWatcher sends the requests, and counts the connections of others in the pod that are refused.
type networkWatcher struct {
	out     *emitter
	sockets *socketTable
	lastID  atomic.Int64

	// The kernel counts our own refused connections too, so its counter is not read while we connect.
	connecting  sync.RWMutex
	ownRefusals atomic.Int64
}

// watchNetwork runs beside a witness, where it outlives the regular containers. It ends as soon as it can after them,
// since native sidecars get their signal only once the witnesses have gone.
func (s shared) watchNetwork(url string, out *emitter) error {
	journal, journalErr := s.openJournal()
	sockets, socketsErr := openSocketTable()
	request, requestErr := http.NewRequest(http.MethodGet, url, nil)
	if err := errors.Join(journalErr, socketsErr, requestErr, lock(s.networkLock(), syscall.LOCK_SH)); err != nil {
		return err
	}
	var appsEnded atomic.Bool
	go func() {
		awaitRelease(s.appsLock())
		appsEnded.Store(true)
	}()

	w := networkWatcher{out: out, sockets: sockets}
	refusals := w.refusals()
	out.emit("network", fields{})
	if url != "" {
		request.Header.Set("User-Agent", "gracekeeper-rehearse")
		for client := range clients {
			go w.keepRequesting(request, requestInterval*time.Duration(client)/clients)
		}
	}
	for isLast := false; !isLast; {
		isLast = appsEnded.Load() && journal.count("signal") == journal.count("witness")
		time.Sleep(2 * pollInterval)
		journal.relay(out)
		if now := w.refusals(); now > refusals {
			refusals = now
			out.emit("refusal", fields{})
		}
	}
	out.emit("network-end", fields{})
	return nil
}

// refusals gives how many connections from this pod have failed, apart from our own.
func (w *networkWatcher) refusals() int64 {
	w.connecting.Lock()
	defer w.connecting.Unlock()
	table, _ := os.ReadFile("/proc/net/snmp")
	// One line has the names of TCP's counters, and the next their values.
	rows := strings.Split(string(table), "\nTcp:")
	if len(rows) < 3 {
		return 0
	}
	column := slices.Index(strings.Fields(rows[1]), "AttemptFails")
	failed, _ := strconv.ParseInt(strings.Fields(rows[2])[max(column, 0)], 10, 64)
	return failed - w.ownRefusals.Load()
}

func (w *networkWatcher) keepRequesting(request *http.Request, after time.Duration) {
	time.Sleep(after)
	for pace := time.Tick(requestInterval); ; <-pace {
		id := w.lastID.Add(1)
		report := func(state string) { w.out.emit("request", fields{"id": id, "state": state}) }
		report(w.send(request, func() { report("accepted") }))
	}
}

// send makes one request on a connection of its own. A request is "cut" only if the server was seen to hold it, read
// and unanswered. One that is still in the kernel's queue when the port closes is lost with any server, and is "refused".
func (w *networkWatcher) send(request *http.Request, onAccepted func()) (state string) {
	conn, err := w.connect(request.URL.Host)
	if err != nil {
		return "refused"
	}
	defer conn.Close()
	if request.Write(conn) != nil {
		return "refused"
	}
	answered := make(chan error, 1)
	go func() { answered <- readAnswer(conn, request) }()
	server, client := netip.MustParseAddrPort(conn.RemoteAddr().String()), netip.MustParseAddrPort(conn.LocalAddr().String())
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	for state = "refused"; ; {
		select {
		case err := <-answered:
			if err == nil {
				return "answered"
			}
			return state
		case <-poll.C:
			if w.sockets.hasRead(server, client) {
				state = "cut"
				poll.Stop()
				onAccepted()
			}
		}
	}
}

func (w *networkWatcher) connect(address string) (net.Conn, error) {
	w.connecting.RLock()
	defer w.connecting.RUnlock()
	conn, err := net.DialTimeout("tcp", address, time.Second)
	if errors.Is(err, syscall.ECONNREFUSED) {
		w.ownRefusals.Add(1)
	}
	return conn, err
}

func readAnswer(conn net.Conn, request *http.Request) error {
	response, err := http.ReadResponse(bufio.NewReader(conn), request)
	if err == nil {
		_, err = io.Copy(io.Discard, response.Body)
	}
	return err
}
