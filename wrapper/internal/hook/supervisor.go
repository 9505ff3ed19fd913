package hook

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"gracekeeper/wrapper/internal/inherit"
	"gracekeeper/wrapper/internal/report"
)

const (
	// stragglerWait lets `daemon >log 2>&1 &` get as far as its redirection after the hook has exited. With the pipes
	// closed the supervisor can go, instead of staying for the daemon's lifetime.
	stragglerWait = 50 * time.Millisecond
	// relayWait is how long output may still take to reach the front once the hook's time is up.
	relayWait = 100 * time.Millisecond
	// redialEvery is how soon a sidecar that has restarted hears of a running hook, and so can release it.
	redialEvery = 500 * time.Millisecond
)

type supervisor struct {
	spec    Spec
	front   *os.File
	journal *journal
	streams []*stream
}

// Supervise runs the hook, tells the front how it ended, and returns when nothing can write to the hook's pipes any
// more. control is the descriptor of the socket to the front; stdout and stderr are pipes to it.
func Supervise(spec Spec, control int) {
	// The heap counts against the app's memory limit, and by default grows to 4 MiB. A quick hook is spared the collection.
	time.AfterFunc(100*time.Millisecond, func() { debug.SetGCPercent(10) })
	syscall.CloseOnExec(control)
	signals := catchSignals()
	adoptOrphans()

	s := &supervisor{spec: spec, front: pollable(control), journal: newJournal(spec)}
	s.journal.announce(report.Started)
	if hook, code := s.start(); hook == nil {
		s.finish(result{ending: exited, code: code}, report.Exited)
	} else {
		go forwardSignals(signals, s.front, hook)
		s.watch(hook)
	}
	for _, stream := range s.streams {
		<-stream.ended
	}
}

// start returns the hook's processes, or else the exit code that says why there are none.
func (s *supervisor) start() (*tree, uint8) {
	var ends [2]int
	for i, relay := range []int{syscall.Stdout, syscall.Stderr} {
		stream, end, err := openStream(relay, s.journal.recorder(i))
		if err != nil {
			fmt.Fprintln(os.Stderr, "gracekeeper-hook: cannot make a pipe:", err)
			return nil, exitWrapperFailed
		}
		defer syscall.Close(end)
		s.streams, ends[i] = append(s.streams, stream), end
	}

	pid, err := startProgram(s.spec.Command, ends[0], ends[1])
	if err != nil {
		// As the hook's own output, so that it goes wherever that may go.
		syscall.Write(ends[1], fmt.Appendf(nil, "gracekeeper-hook: cannot run %.100q: %v\n", programName(s.spec.Command[0]), err))
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			return nil, exitNotFound
		}
		return nil, exitCannotRun
	}
	syscall.Close(syscall.Stdin) // the runtime's, and now the hook's alone
	return watchTree(pid), 0
}

// programName is what may be logged of a command's first word. By a common mistake that word is a whole command line
// or an assignment, and so may hold a credential.
func programName(word string) string {
	if end := strings.IndexAny(word, " \t\n="); end >= 0 {
		return word[:end+1] + "..."
	}
	return word
}

// startProgram finds the program as runc does, on the container's PATH.
func startProgram(argv []string, stdout, stderr int) (pid int, err error) {
	search, found := inherit.Getenv("PATH")
	if !found {
		search = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	}
	os.Setenv("PATH", search) // for LookPath; the hook gets inherit.Environ
	path, err := exec.LookPath(argv[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		for errors.Unwrap(err) != nil {
			err = errors.Unwrap(err) // each layer repeats the name
		}
		return 0, err
	}
	return inherit.Start(path, argv, syscall.Stdin, stdout, stderr)
}

func (s *supervisor) watch(hook *tree) {
	limit := time.After(s.spec.Limit - time.Since(s.journal.start))
	heartbeat := time.NewTimer(heartbeatAfter(0))
	redial := time.Tick(redialEvery)
	for {
		select {
		case code := <-hook.exited:
			s.finish(result{ending: exited, code: code}, report.Exited)
			return
		case <-s.journal.sidecar.Release:
			hook.terminate()
			s.finish(result{ending: released}, report.Released)
			return
		case <-limit:
			if len(hook.exited) > 0 {
				continue // it was in time; we were not, as in a container short of CPU
			}
			s.timeOut(hook)
			return
		case <-heartbeat.C:
			s.journal.announce(report.Running)
			heartbeat.Reset(heartbeatAfter(time.Since(s.journal.start)))
		case <-redial:
			if s.journal.sidecar.Connect() {
				s.journal.announce(report.Running)
			}
		}
	}
}

// heartbeatAfter is often while someone may be watching the log, and then seldom.
func heartbeatAfter(elapsed time.Duration) time.Duration {
	if elapsed < 30*time.Second {
		return 5 * time.Second
	}
	return 30 * time.Second
}

func (s *supervisor) timeOut(hook *tree) {
	if s.spec.OnTimeout == Kill {
		hook.terminate()
		s.finish(result{ending: timedOut}, report.Killed)
		return
	}
	s.finish(result{ending: timedOut, lingers: true}, report.Detached)
	code := <-hook.exited
	for _, stream := range s.streams {
		closedWithin(stream.ended, stragglerWait)
	}
	s.journal.conclude(report.Exited, code)
}

// finish lets the front return. The sidecar is told first, because the kubelet may stop the container at once.
func (s *supervisor) finish(r result, event report.Event) {
	now := time.Now()
	read, write := now, now
	if r.ending == exited {
		read = now.Add(stragglerWait)
		write = now.Add(max(0, s.spec.Limit-time.Since(s.journal.start)))
	}
	for _, stream := range s.streams {
		stream.settleBy(read, write.Add(relayWait))
	}
	for _, stream := range s.streams {
		<-stream.settled
		select {
		case <-stream.ended:
		default:
			r.lingers = true
		}
	}
	s.journal.conclude(event, r.code)
	s.front.Write(r.encode())
}
