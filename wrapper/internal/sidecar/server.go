// Package sidecar logs what a pod's hooks report, where `kubectl logs` can read it while the app's own log is
// refused. It also keeps the record of them, gives them their state files, and passes release orders on to them.
// Any process in a hooked container can connect, so none is trusted.
package sidecar

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"sync"
	"syscall"
	"time"

	"gracekeeper/wrapper/internal/report"
	"gracekeeper/wrapper/internal/volume"
)

const (
	// maxPeers bounds memory. A pod needs one connection for each hook that is running.
	maxPeers   = 64
	retryEvery = time.Second
	// farewell is how long a stopping sidecar goes on logging what has already been sent.
	farewell = 50 * time.Millisecond
	// lastExitWait is how long a stopping sidecar waits for containers that have not exited. At the end of grace it gets
	// SIGTERM just before they get SIGKILL, and has 2 s until its own.
	lastExitWait = 1500 * time.Millisecond
)

type server struct {
	dir      volume.Dir
	settings Settings
	watcher  *watcher
	log      *hookLog
	record   *record
	exits    *exitWatch
	slots    chan struct{}

	mutex sync.Mutex
	peers []*peer // oldest first
}

// peer is one connection.
type peer struct {
	conn      net.Conn
	gone      chan struct{}
	snapshots chan struct{}  // receives when the hook has sent one
	guarded   bool           // the watcher is being asked about its hook
	last      report.Message // the latest that was not output; guarded by the server's mutex
}

func (p *peer) order(order report.Order, deadline time.Time) {
	p.conn.SetWriteDeadline(deadline)
	p.conn.Write([]byte{byte(order)})
}

// Serve runs until the kubelet stops the container. It outlasts every error, because a sidecar in back-off makes its
// pod unready and delays the restart of the app.
func Serve(dir volume.Dir, settings Settings, recordPath, version string, out io.Writer) {
	debug.SetGCPercent(25)
	signal.Ignore(syscall.SIGPIPE, syscall.SIGHUP, syscall.SIGQUIT)
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT)

	s := newServer(dir, settings, recordPath, out)
	go install(dir, settings, out)
	if s.listenForStatus() != nil {
		go persist(out, "status cannot be served yet", s.listenForStatus)
	}
	go func() {
		listener := listen(dir.Socket(), out)
		// After listening, so that a hook which ends meanwhile is either in its file or waiting to be accepted.
		s.record.restore(dir.States())
		fmt.Fprintf(out, "gracekeeper-hook %s: waiting for hooks to report\n", version)
		for {
			if conn, err := listener.Accept(); err == nil {
				s.admit(conn)
			} else {
				time.Sleep(retryEvery)
			}
		}
	}()
	<-stop
	s.exits.wait(lastExitWait)
	time.Sleep(farewell)
	s.record.close()
}

func newServer(dir volume.Dir, settings Settings, recordPath string, out io.Writer) *server {
	log := newHookLog(out, settings.statusCommand())
	return &server{
		dir: dir, settings: settings, watcher: newWatcher(settings, log), log: log,
		record: newRecord(recordPath), exits: newExitWatch(log), slots: make(chan struct{}, maxPeers),
	}
}

// install does the work of the sidecar's postStart as well. A kubelet that restarts as the sidecar starts never runs
// that hook, and every wrapped hook of the pod would then fail for as long as the pod lives.
func install(dir volume.Dir, settings Settings, out io.Writer) {
	persist(out, "wrapped hooks cannot run yet", func() error { return dir.Install(settings.Doubling) })
}

func listen(socket string, out io.Writer) (listener net.Listener) {
	persist(out, "hooks keep their timeouts but cannot report", func() (err error) {
		os.Remove(socket) // left by the run before a restart
		if listener, err = net.Listen("unix", socket); err != nil {
			return err
		}
		// Hooks run as any user.
		if err = os.Chmod(socket, 0o666); err != nil {
			listener.Close()
		}
		return err
	})
	return listener
}

// persist tries until it succeeds. It says once why it cannot, and what follows from that meanwhile.
func persist(out io.Writer, meanwhile string, try func() error) {
	for told := false; ; told = true {
		err := try()
		if err == nil {
			return
		}
		if !told {
			fmt.Fprintf(out, "gracekeeper-hook: %s; retrying: %v\n", meanwhile, err)
		}
		time.Sleep(retryEvery)
	}
}

// admit serves a connection. When full it drops the oldest, so that idle ones cannot lock a hook out: a supervisor
// that is dropped dials again.
func (s *server) admit(conn net.Conn) *peer {
	p := &peer{conn: conn, gone: make(chan struct{}), snapshots: make(chan struct{}, 1)}
	s.mutex.Lock()
	if len(s.peers) == maxPeers {
		s.peers[0].conn.Close()
	}
	s.mutex.Unlock()

	s.slots <- struct{}{}
	s.mutex.Lock()
	s.peers = append(s.peers, p)
	s.mutex.Unlock()
	go func() {
		s.read(p)
		conn.Close()
		s.mutex.Lock()
		s.peers = slices.DeleteFunc(s.peers, func(other *peer) bool { return other == p })
		s.mutex.Unlock()
		close(p.gone)
		<-s.slots
	}()
	return p
}

// read returns at the end of the connection, or at the first line that is too long or is no message.
func (s *server) read(p *peer) {
	source := &report.FileReader{Conn: p.conn}
	defer func() { source.Take().Close() }()
	// A supervisor keeps its connection after the outcome, for as long as a daemon holds the hook's output.
	finished := make(chan struct{})
	finish := sync.OnceFunc(func() { close(finished) })
	defer finish()
	lines := bufio.NewReaderSize(source, report.MaxMessage)
	for {
		line, err := lines.ReadSlice('\n')
		if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
			s.hungUp(p)
		}
		if err != nil {
			return
		}
		m, err := report.Decode(line)
		if err != nil {
			return
		}
		switch m.Event {
		case report.Release:
			s.release(p.conn, m.Text)
			return
		case report.Claim:
			s.giveStateFile(p.conn, m)
			return
		case report.Output:
			s.log.write(m)
		case report.Snapshot:
			s.keepSnapshot(m, p)
		default:
			s.mutex.Lock()
			p.last = m
			s.mutex.Unlock()
			s.record.note(m, p)
			s.log.write(m)
			if pid1 := source.Take(); pid1 != nil {
				s.exits.watch(m, pid1)
			}
			if !p.guarded && m.Event.Unfinished() && s.watcher.guards(m) {
				p.guarded = true
				go s.endAtDelete(p, m.Elapsed, finished)
			} else if !m.Event.Unfinished() {
				finish()
			}
		}
	}
}

func (s *server) endAtDelete(p *peer, age time.Duration, finished <-chan struct{}) {
	if s.watcher.awaitYes(age, finished) {
		p.order(report.FailOrder, time.Now().Add(confirmWait))
	}
}

// peersWhere returns the connections whose latest event passes a test.
func (s *server) peersWhere(test func(report.Message) bool) []*peer {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(s.peers), func(p *peer) bool { return !test(p.last) })
}

func (s *server) hungUp(p *peer) {
	if last := p.last; last.Event.Unfinished() || last.Event == report.Detached {
		s.record.interrupt(p)
		s.log.write(report.Message{Event: wentSilent, Container: last.Container, Hook: last.Hook})
	}
}

// giveStateFile answers a claim. With no answer the hook still runs, but is not handed over.
func (s *server) giveStateFile(conn net.Conn, claim report.Message) {
	socket, isSocket := conn.(*net.UnixConn)
	if !isSocket || claim.Container == "" || claim.Instance == "" {
		return
	}
	if file, err := s.dir.CreateState(claim); err == nil {
		report.WriteWithFile(socket, []byte{'\n'}, file)
		file.Close()
	}
}
