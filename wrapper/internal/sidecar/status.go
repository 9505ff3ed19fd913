package sidecar

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gracekeeper/wrapper/internal/container"
	"gracekeeper/wrapper/internal/report"
	"gracekeeper/wrapper/internal/volume"
)

// A hook's output and arguments may hold secrets, so they stay out of the log, the record and the shared volume. The
// sidecar keeps them in its memory, and serves them on a socket of their own to processes of its own container. To
// start such a process takes the right to exec in the pod.

// snapshotWait is how long running hooks get to say what they are doing. After that their last heartbeat's word stands.
const snapshotWait = time.Second

// The JSON of `status --json`. Other programs read it, so a field may be added but never changed.
type (
	statusJSON struct {
		Version      int              `json:"version"`
		Hooks        []hookStatusJSON `json:"hooks"`
		WatcherError string           `json:"watcherError,omitempty"`
	}
	hookStatusJSON struct {
		Container string `json:"container"`
		hookJSON
		TimeoutSeconds float64       `json:"timeoutSeconds,omitempty"`
		Earlier        bool          `json:"earlier,omitempty"`
		Processes      []processJSON `json:"processes"`
		Output         []string      `json:"output"`
	}
	processJSON struct {
		PID     int    `json:"pid"`
		Command string `json:"command"`
	}
)

// StatusAddress is the name of that socket.
func StatusAddress(dir volume.Dir) *net.UnixAddr {
	hash := fnv.New64a()
	path, _ := filepath.Abs(string(dir))
	fmt.Fprintln(hash, path, container.Instance("gracekeeper"))
	return &net.UnixAddr{Name: fmt.Sprintf("@gracekeeper.%016x.status", hash.Sum64())}
}

// Status prints what the pod's hooks are doing, and what they last printed.
func Status(dir volume.Dir, asJSON bool, out io.Writer) error {
	elsewhere := errors.New("status works only in the gracekeeper container, while the sidecar runs")
	conn, err := net.DialUnix("unix", nil, StatusAddress(dir))
	if err != nil {
		return elsewhere
	}
	defer conn.Close()
	if !container.HoldsPeer(conn) {
		return elsewhere
	}
	conn.SetDeadline(time.Now().Add(confirmWait))
	var status statusJSON
	if err := json.NewDecoder(conn).Decode(&status); err != nil {
		return fmt.Errorf("%w: %w", errNoAnswer, err)
	}
	if asJSON {
		return json.NewEncoder(out).Encode(status)
	}
	_, err = io.WriteString(out, status.String())
	return err
}

// String quotes all that came from a hook, since it goes to a terminal.
func (s statusJSON) String() string {
	var text strings.Builder
	if len(s.Hooks) == 0 {
		text.WriteString("no hook has reported\n")
	}
	for _, hook := range s.Hooks {
		fmt.Fprintf(&text, "%s: %s %s after %gs", nameOf(hook.Container), hook.Hook, hook.Outcome, hook.Seconds)
		if hook.ExitCode != 0 {
			fmt.Fprintf(&text, ", exit code %d", hook.ExitCode)
		}
		if hook.Earlier {
			text.WriteString(", before a restart")
		}
		text.WriteString("\n")
		for _, process := range hook.Processes {
			fmt.Fprintf(&text, "  process %d: %q\n", process.PID, process.Command)
		}
		for _, line := range hook.Output {
			fmt.Fprintf(&text, "  output: %q\n", line)
		}
	}
	if s.WatcherError != "" {
		fmt.Fprintf(&text, "the watcher gave no answer: %q\n", s.WatcherError)
	}
	return text.String()
}

// listenForStatus is the sidecar's half.
func (s *server) listenForStatus() error {
	listener, err := net.ListenUnix("unix", StatusAddress(s.dir))
	if err != nil {
		return err
	}
	go func() {
		for {
			conn, err := listener.AcceptUnix()
			if err != nil {
				time.Sleep(retryEvery)
				continue
			}
			if container.HoldsPeer(conn) {
				conn.SetDeadline(time.Now().Add(confirmWait))
				s.takeSnapshots()
				json.NewEncoder(conn).Encode(statusJSON{Version: 1, Hooks: s.record.status(), WatcherError: s.watcher.problem()})
			}
			conn.Close()
		}
	}()
	return nil
}

func (s *server) takeSnapshots() {
	deadline := time.Now().Add(snapshotWait)
	running := s.peersWhere(func(m report.Message) bool { return m.Event.Unfinished() || m.Event == report.Detached })
	for _, p := range running {
		select {
		case <-p.snapshots: // an old one
		default:
		}
		p.order(report.SnapshotOrder, deadline)
	}
	for _, p := range running {
		select {
		case <-p.snapshots:
		case <-p.gone:
		case <-time.After(time.Until(deadline)):
		}
	}
}

// keepSnapshot takes in what a hook is doing. Where output is not to be kept, neither are arguments.
func (s *server) keepSnapshot(m report.Message, from *peer) {
	if !s.settings.keepsOutput {
		m.Tail = nil
		for i, process := range m.Processes {
			end := bytes.IndexAny(append(process.Command, 0), "\x00 \t\n=")
			m.Processes[i].Command = bytes.Clone(process.Command[:end])
		}
	}
	s.record.attach(m)
	select {
	case from.snapshots <- struct{}{}:
	default:
	}
}

// attach keeps a snapshot with its hook's entry.
func (r *record) attach(m report.Message) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if i := indexOf(r.hooks, m); i >= 0 && r.hooks[i].last.Instance == m.Instance {
		r.hooks[i].snapshot = m
	} else {
		// The sidecar has restarted, and the hook's outcome comes next.
		started := m
		started.Event, started.Tail, started.Processes = report.Running, nil, nil
		if entry := r.put(started, nil); entry != nil {
			entry.snapshot = m
		}
	}
}

func (r *record) status() []hookStatusJSON {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	hooks := []hookStatusJSON{}
	for i, e := range slices.Concat(r.earlier, r.hooks) {
		hook := hookStatusJSON{
			Container: e.last.Container, hookJSON: e.json(), TimeoutSeconds: e.last.Limit.Seconds(), Earlier: i < len(r.earlier),
			Processes: []processJSON{}, Output: report.LastLines(e.snapshot.Tail),
		}
		if !hook.Earlier && (e.last.Event.Unfinished() || e.last.Event == report.Detached) {
			for _, process := range e.snapshot.Processes {
				command := bytes.ReplaceAll(bytes.TrimRight(process.Command, "\x00"), []byte{0}, []byte(" "))
				hook.Processes = append(hook.Processes, processJSON{process.PID, report.Text(command)})
			}
		}
		hooks = append(hooks, hook)
	}
	return hooks
}
