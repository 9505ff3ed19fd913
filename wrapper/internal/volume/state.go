package volume

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"gracekeeper/wrapper/internal/report"
)

// A state file holds the latest message of one hook in one instance of a container, and is how an outcome outlives
// the supervisor. The sidecar creates the file and passes the supervisor a descriptor to write through, since the
// container's own mount is read-only. From then on the outcome needs neither the sidecar nor any more room.
//
// The supervisor holds a lock on the file until it has written the outcome. So a reader finds one of four things:
//
//	no file, or an empty one   nothing is known, and the hook was not handed over
//	a locked file              the hook is running
//	an outcome                 the hook has ended
//	no outcome and no lock     the supervisor died

const (
	statePrefix = "state."
	// stateBytes is the size of every state, so that each overwrites the last and only the first can lack room.
	stateBytes = 512
	// maxStateFiles bounds what claims can cost. A container needs two.
	maxStateFiles = 128
)

func stateName(hook report.Message) string {
	return statePrefix + hook.Container + "." + hook.Instance + "." + hook.Hook
}

// CreateState is the sidecar's answer to a claim. It refuses a file that has been written to, and removes those of the
// container's earlier instances.
func (d Dir) CreateState(hook report.Message) (*os.File, error) {
	container := statePrefix + hook.Container + "."
	kept := 0
	for _, name := range d.stateNames() {
		earlier := strings.HasPrefix(name, container) && !strings.HasPrefix(name, container+hook.Instance+".")
		if earlier && !d.supervised(name) {
			os.Remove(d.path(name))
		} else {
			kept++
		}
	}
	if kept >= maxStateFiles {
		return nil, errors.New("too many state files")
	}

	file, err := os.OpenFile(d.path(stateName(hook)), os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return nil, err
	}
	// The mode is set whatever the umask: hooks run as any user.
	if info, err := file.Stat(); err != nil || info.Size() > 0 || file.Chmod(0o644) != nil {
		file.Close()
		return nil, errors.New("the state file is taken")
	}
	return file, nil
}

func (d Dir) supervised(name string) bool {
	state, _ := d.readState(name, 0)
	return state.Supervised
}

func (d Dir) stateNames() (names []string) {
	entries, _ := os.ReadDir(string(d))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), statePrefix) {
			names = append(names, entry.Name())
		}
	}
	return names
}

// StateWriter is a supervisor's hold on its hook's state file.
type StateWriter struct{ file, lock *os.File }

// ClaimState gets a hook's state file from the sidecar, locks it and writes the message. It returns nil unless every
// step worked and this container sees the same file, so that with a writer in hand a reader is sure to find it.
func (d Dir) ClaimState(first report.Message) *StateWriter {
	w := &StateWriter{file: report.ClaimStateFile(d.Socket(), first)}
	if w.file == nil {
		return nil
	}
	// The lock is on a descriptor that the sidecar never had, so that it goes when this process does.
	w.lock, _ = os.Open(d.path(stateName(first)))
	written, _ := w.file.Stat()
	seen, _ := w.lock.Stat()
	if !os.SameFile(written, seen) || flock(w.lock, syscall.LOCK_EX|syscall.LOCK_NB) != nil || w.Write(first) != nil {
		w.Close()
		return nil
	}
	return w
}

// Write replaces the state.
func (w *StateWriter) Write(m report.Message) error {
	state := bytes.Repeat([]byte(" "), stateBytes)
	copy(state, m.Encode())
	_, err := w.file.WriteAt(state, 0)
	return err
}

// Close makes the last state final, and wakes those who wait for it.
func (w *StateWriter) Close() {
	w.file.Close()
	w.lock.Close()
}

// State is what a state file says.
type State struct {
	Last       report.Message
	Supervised bool // the supervisor still holds the file
	written    time.Time
}

// ErrNoState means that the volume knows nothing of a hook.
var ErrNoState = errors.New("the hook has no state file")

// ReadState returns the state of the message's hook, once it is final or patience has run out.
func (d Dir) ReadState(hook report.Message, patience time.Duration) (State, error) {
	return d.readState(stateName(hook), patience)
}

// States returns every hook's state as it stands, oldest first.
func (d Dir) States() (states []State) {
	for _, name := range d.stateNames() {
		if state, err := d.readState(name, 0); err == nil {
			states = append(states, state)
		}
	}
	slices.SortStableFunc(states, func(a, b State) int { return a.written.Compare(b.written) })
	return states
}

func (d Dir) readState(name string, patience time.Duration) (State, error) {
	file, err := os.Open(d.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return State{}, ErrNoState
	} else if err != nil {
		return State{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return State{}, err
	} else if info.Size() == 0 {
		return State{}, ErrNoState
	}

	state := State{Supervised: !lockWithin(file, patience), written: info.ModTime()}
	content, err := io.ReadAll(io.LimitReader(file, stateBytes))
	if err == nil {
		state.Last, err = report.Decode(content)
	}
	if state.Supervised {
		return state, nil // an error is a read that crossed a write
	}
	return state, err
}

// lockWithin waits for the supervisor to let go of a file, and says whether it did in time.
func lockWithin(file *os.File, patience time.Duration) bool {
	if locked := flock(file, syscall.LOCK_SH|syscall.LOCK_NB) == nil; locked || patience == 0 {
		return locked
	}
	done := make(chan error, 1)
	go func() { done <- flock(file, syscall.LOCK_SH) }()
	select {
	case err := <-done:
		return err == nil
	case <-time.After(patience):
		return false
	}
}

func flock(file *os.File, how int) error {
	for fd := int(file.Fd()); ; {
		if err := syscall.Flock(fd, how); err != syscall.EINTR {
			return err
		}
	}
}
