// Package observe reports what happens in the copy of a pod that `gracekeeper rehearse` stops. It judges nothing.
//
// Each observer is started by exec, so it gets no stop signal, and it prints one JSON event a line. Hooks and witnesses
// have nobody who reads their output. They append their events to a journal in the shared volume, which observers relay.
package observe

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"gracekeeper/wrapper/internal/volume"
)

const (
	// pollInterval is how exactly an observer dates what it sees.
	pollInterval = 25 * time.Millisecond
	exitUsage    = 2
)

// shared is the volume into which install has copied this program.
type shared string

func (s shared) journal() string { return filepath.Join(string(s), "journal") }

// aborted exists once the rehearsal has been given up.
func (s shared) aborted() string { return filepath.Join(string(s), "aborted") }

// appsLock is held by the observer of each regular container, and so is free once all those have ended.
func (s shared) appsLock() string { return s.journal() }

// networkLock is held by the network's observer, which the witnesses must outlive.
func (s shared) networkLock() string { return string(s) }

// Run runs one of the observer's commands, and returns the exit code.
func Run(args []string) (int, error) {
	self, err := os.Executable()
	if err != nil {
		return 1, err
	}
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	dir := flags.String("dir", filepath.Dir(self), "")
	container := flags.String("container", "", "")
	hook := flags.String("hook", "", "")
	timeout := flags.Duration("timeout", 0, "")
	isSidecar := flags.Bool("sidecar", false, "")
	request := flags.String("request", "", "")
	if len(args) == 0 {
		return exitUsage, errors.New("observe needs a command")
	}
	if err := flags.Parse(args[1:]); err != nil {
		return exitUsage, err
	}

	s, out := shared(*dir), &emitter{to: os.Stdout}
	switch command := args[0]; {
	case command == "install":
		err = s.install()
	case command == "hook" && flags.NArg() > 0:
		return s.runHook(*container, *hook, *timeout, flags.Args()), nil
	case command == "witness":
		err = s.witness(*container)
	case command == "processes":
		err = s.watchProcesses(*container, *isSidecar, out)
	case command == "network":
		err = s.watchNetwork(*request, out)
	case command == "abort":
		err = s.abort(out)
	default:
		return exitUsage, fmt.Errorf("observe cannot do %q", command)
	}
	if err != nil {
		return 1, err
	}
	return 0, nil
}

func (s shared) install() error {
	// Containers run as any user, and the umask would keep most of them from writing.
	return errors.Join(volume.Dir(s).Install(nil), os.WriteFile(s.journal(), nil, 0o666), os.Chmod(s.journal(), 0o666))
}

// abort ends every postStart, since one that runs would keep the kubelet from deleting the pod. It prints the journal.
func (s shared) abort(out *emitter) error {
	if err := os.WriteFile(s.aborted(), nil, 0o644); err != nil && !errors.Is(err, os.ErrPermission) {
		return err
	}
	journal, err := s.openJournal()
	if err == nil {
		journal.relay(out)
	}
	return err
}

// lock takes a lock that lasts until the process ends.
func lock(path string, how int) error {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	for {
		if err := syscall.Flock(fd, how); err != syscall.EINTR {
			return err
		}
	}
}

// awaitRelease waits until no process holds the lock.
func awaitRelease(path string) error { return lock(path, syscall.LOCK_EX) }
