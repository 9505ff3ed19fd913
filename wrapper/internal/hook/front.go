package hook

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"

	"gracekeeper/wrapper/internal/inherit"
)

// SuperviseCommand is the subcommand by which the front starts its supervisor.
const SuperviseCommand = "supervise"

const (
	// supervisorGrace is how far past its last deadline a supervisor may be before it counts as frozen.
	supervisorGrace = 3 * time.Second
	// lastWords is how long after the timeout the front waits for whoever reads its output.
	lastWords = 200 * time.Millisecond
)

// front is the front process's hold on its supervisor.
type front struct {
	supervisor     int
	control        *os.File
	stdout, stderr *os.File
}

// Run runs the hook and returns the exit code for the kubelet. args are the arguments that spec was read from.
func Run(spec Spec, args []string) (int, error) {
	start := time.Now()
	signals := catchSignals()
	spec = spec.located()
	// A state file that cannot be read is no reason to skip the hook.
	if first, err := join(spec); err == nil {
		return first.report(), nil
	}

	adoptOrphans() // the hook's processes, should the supervisor die
	f, err := startSupervisor(args)
	if err != nil {
		return exitWrapperFailed, fmt.Errorf("cannot start the supervisor: %w", err)
	}
	go relaySignals(signals, f.control)
	var copying sync.WaitGroup
	copying.Add(2)
	go copyOutput(os.Stdout, f.stdout, &copying)
	go copyOutput(os.Stderr, f.stderr, &copying)

	r := f.await(start.Add(spec.longestRun()))
	if r.ending == handedOver {
		return spec.exitCode(r), nil
	}
	if r.ending == unsupervised && spec.OnTimeout == Kill {
		watchTree(f.supervisor).terminate()
	} else if !r.lingers {
		// Unreaped, it would fall to the app's PID 1, which may never reap it.
		wait(f.supervisor)
	}

	said := make(chan struct{})
	go func() {
		copying.Wait()
		if notice := spec.notice(r); notice != "" {
			fmt.Fprintln(os.Stderr, "gracekeeper-hook:", notice)
		}
		close(said)
	}()
	patience := lastWords
	if r.ending == exited {
		patience += max(0, spec.Delay+spec.allowed()-time.Since(start))
	}
	closedWithin(said, patience)
	return spec.exitCode(r), nil
}

func startSupervisor(args []string) (*front, error) {
	self, err := os.Executable()
	if err != nil {
		self = os.Args[0] // there is no /proc
	}
	// The supervisor inherits its end under whatever number it has here: moving it to 3 could displace a descriptor
	// that the hook is meant to inherit.
	control, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	syscall.CloseOnExec(control[0])
	defer syscall.Close(control[1])
	stdout, stdoutEnd, err := newPipe()
	if err != nil {
		return nil, err
	}
	defer syscall.Close(stdoutEnd)
	stderr, stderrEnd, err := newPipe()
	if err != nil {
		return nil, err
	}
	defer syscall.Close(stderrEnd)

	argv := append([]string{os.Args[0], SuperviseCommand, strconv.Itoa(control[1])}, args...)
	pid, err := inherit.Start(self, argv, syscall.Stdin, stdoutEnd, stderrEnd)
	return &front{supervisor: pid, control: pollable(control[0]), stdout: stdout, stderr: stderr}, err
}

func (f *front) await(deadline time.Time) result {
	var encoded [4]byte
	f.control.SetReadDeadline(deadline)
	if _, err := io.ReadFull(f.control, encoded[:]); err != nil {
		return result{ending: unsupervised, lingers: true}
	}
	return decodeResult(encoded)
}

func copyOutput(to, from *os.File, copying *sync.WaitGroup) {
	defer copying.Done()
	// Hiding the files' types keeps io.Copy to plain reads and writes, which work on whatever `to` is.
	io.Copy(struct{ io.Writer }{to}, struct{ io.Reader }{from})
	from.Close() // if the reader has gone, this is how the supervisor learns it
}

// closedWithin waits for a channel to close, and says whether it did in time.
func closedWithin(channel <-chan struct{}, patience time.Duration) bool {
	select {
	case <-channel:
		return true
	case <-time.After(patience):
		return false
	}
}
