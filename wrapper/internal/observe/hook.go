package observe

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"gracekeeper/wrapper/internal/inherit"
)

const (
	tailBytes = 2048
	// These exit codes are those of timeout(1) and of shells.
	exitTimedOut = 124
	exitNotFound = 127
)

// tail keeps the end of a hook's output.
type tail struct {
	mutex sync.Mutex
	bytes []byte
}

func (t *tail) Write(chunk []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.bytes = append(t.bytes, chunk...)
	t.bytes = t.bytes[max(0, len(t.bytes)-tailBytes):]
	return len(chunk), nil
}

func (t *tail) String() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return string(t.bytes)
}

// runHook runs a hook as the runtime would, which waits for its output to close too, and records how it went.
// The output goes only to the journal. A hook with a timeout is also ended when the rehearsal is aborted.
func (s shared) runHook(container, hook string, timeout time.Duration, argv []string) int {
	s.record("hook-start", fields{"container": container, "hook": hook})
	// The Go runtime has an environment of its own, in which the program would not be found.
	path, _ := inherit.Getenv("PATH")
	os.Setenv("PATH", path)
	var output tail
	command := exec.Command(argv[0], argv[1:]...)
	command.Env, command.Stdout, command.Stderr = inherit.Environ(), &output, &output
	ended := make(chan int, 1)
	err := command.Start()
	if err != nil {
		fmt.Fprintln(&output, err)
		ended <- exitNotFound
	} else {
		go func() { ended <- exitCodeOf(command.Wait()) }()
	}

	var code int
	select {
	case code = <-ended:
	case <-s.whenGivenUp(timeout):
		code = exitTimedOut
	}
	s.record("hook-end", fields{
		"container": container, "hook": hook, "exitCode": code, "started": err == nil, "output": output.String(),
	})
	return code
}

func (s shared) whenGivenUp(timeout time.Duration) <-chan struct{} {
	if timeout == 0 {
		return nil
	}
	givenUp := make(chan struct{})
	go func() {
		defer close(givenUp)
		for start := time.Now(); time.Since(start) < timeout; time.Sleep(4 * pollInterval) {
			if _, err := os.Stat(s.aborted()); err == nil {
				return
			}
		}
	}()
	return givenUp
}

func exitCodeOf(err error) int {
	var exit *exec.ExitError
	if !errors.As(err, &exit) {
		return 0
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return exit.ExitCode()
}
