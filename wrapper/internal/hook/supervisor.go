package hook

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"gracekeeper/wrapper/internal/container"
	"gracekeeper/wrapper/internal/inherit"
	"gracekeeper/wrapper/internal/report"
	"gracekeeper/wrapper/internal/volume"
)

const (
	// stragglerWait lets `daemon >log 2>&1 &` get as far as its redirection after the hook has exited. With the pipes
	// closed the supervisor can go, instead of staying for the daemon's lifetime.
	stragglerWait = 50 * time.Millisecond
	// relayWait is how long output may still take to reach the front once the hook's time is up.
	relayWait = 100 * time.Millisecond
	// redialEvery is how soon a sidecar that has restarted hears of a running hook, and so can release it.
	redialEvery = 500 * time.Millisecond
	// handOverAfter is how long a hook that may be handed over holds the kubelet, so that a quick one needs no probe
	// to fail it and leaves no orphan. Readiness waits for it too, since no probe runs until it is over.
	handOverAfter = 500 * time.Millisecond
)

type supervisor struct {
	spec    Spec
	front   *os.File
	journal *journal
	callers *callers
	state   *volume.StateWriter // nil until the sidecar has given one
	streams []*stream
	sigterm report.Sigterm // as it stood when preStop began

	podStopping bool // that is why the postStart is ended
	killCounted bool // the default timeout has killed it
}

// Supervise runs the hook, tells the front how it ended, and returns when nothing can write to the hook's pipes any
// more. control is the descriptor of the socket to the front; stdout and stderr are pipes to it.
func Supervise(spec Spec, control int) {
	// The heap counts against the app's memory limit, and by default grows to 4 MiB. A quick hook is spared the collection.
	time.AfterFunc(100*time.Millisecond, func() { debug.SetGCPercent(10) })
	syscall.CloseOnExec(control)
	signals := catchSignals()
	adoptOrphans()

	spec = spec.located()
	s := &supervisor{spec: spec, front: pollable(control), journal: newJournal(spec), callers: newCallers(spec)}
	if first, err := s.listenOrJoin(); err == nil {
		// As a plain exit, because the front would answer a lost supervisor by killing this one.
		s.front.Write(result{ending: exited, code: uint8(first.report())}.encode())
		return
	}
	if spec.Hook == report.PreStop {
		s.prepareStop()
	}
	s.announce(report.Started)
	if s.allReleased() {
		s.podStopping = true
		s.finish(result{ending: interrupted}, report.Interrupted)
	} else if hook, code := s.start(); hook == nil {
		s.finish(result{ending: exited, code: code}, report.Exited)
	} else {
		go forwardSignals(signals, s.front, hook)
		s.watch(hook)
	}
	for _, stream := range s.streams {
		<-stream.ended
	}
}

// listenOrJoin settles which of two wrappers that started together runs the hook: the one that gets the socket's name.
// The other joins it. If the name is held by something else, the hook runs with no socket.
func (s *supervisor) listenOrJoin() (joined, error) {
	if s.spec.instance == "" {
		return joined{}, errNoRun
	}
	// Several tries, because a name is taken a moment before it answers, and is given up without notice.
	for range 3 {
		if listener, err := net.ListenUnix("unix", socketAddress(s.spec)); err == nil {
			first, err := joinByFile(s.spec)
			if err == nil {
				listener.Close()
			} else {
				go s.callers.serve(listener)
			}
			return first, err
		}
		if first, err := join(s.spec); err == nil {
			return first, nil
		}
		time.Sleep(10 * time.Millisecond)
	}
	return joined{}, errNoRun
}

// prepareStop does what comes before a preStop's command. The timeout counts from its end.
func (s *supervisor) prepareStop() {
	interruptPostStart(s.spec)
	s.sigterm = container.Sigterm()
	if s.spec.Delay > 0 {
		s.journal.start = time.Now()
		end := time.After(s.spec.Delay)
		s.announce(report.Delayed)
		<-end
	}
	s.journal.start = time.Now()
}

// finalSigterm judges PID 1 by the start and the end of preStop together. A young app may set its handler in between,
// and one that preStop has told to stop may already have dropped it.
func (s *supervisor) finalSigterm() report.Sigterm {
	if s.spec.Hook != report.PreStop || s.sigterm == report.Handled {
		return s.sigterm
	}
	if now := container.Sigterm(); now == report.Handled || now == s.sigterm {
		return now
	}
	return ""
}

func (s *supervisor) allReleased() bool {
	return s.spec.Hook == report.PostStart && s.spec.Dir.AllReleased()
}

// announce reports an event of a hook that has no outcome yet.
func (s *supervisor) announce(event report.Event) {
	m := s.journal.message(event)
	if s.sigterm == report.Handled {
		m.Sigterm = s.sigterm
	}
	s.store(m)
	s.journal.announce(m)
}

// store writes the hook's state file, and first claims one if need be.
func (s *supervisor) store(m report.Message) {
	if s.state != nil {
		s.state.Write(m) // should an outcome not be written, readers take the supervisor for lost
	} else if s.spec.instance != "" {
		s.state = s.spec.Dir.ClaimState(m)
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

// endOf returns a channel that receives the hook's exit code when the hook is over.
//
// The runtime waits for a hook's output to close, so a preStop's `flush &` holds SIGTERM back until the flush is done,
// and it must do so here too. A postStart is over when it exits, since a daemon that it started would hang the pod.
func (s *supervisor) endOf(hook *tree) <-chan uint8 {
	if s.spec.Hook == report.PostStart {
		return hook.exited
	}
	over := make(chan uint8, 1)
	go func() {
		for _, stream := range s.streams {
			<-stream.ended
		}
		over <- <-hook.exited
	}()
	return over
}

func (s *supervisor) watch(hook *tree) {
	over := s.endOf(hook)
	limit := time.After(s.spec.allowed() - time.Since(s.journal.start))
	heartbeat := time.NewTimer(heartbeatAfter(0))
	redial := time.Tick(redialEvery)
	var handOver <-chan time.Time
	if s.spec.HandOver {
		handOver = time.After(handOverAfter - time.Since(s.journal.start))
	}
	for {
		select {
		case code := <-over:
			s.finish(result{ending: exited, code: code}, report.Exited)
			return
		case order := <-s.journal.sidecar.Endings:
			if order == report.ReleaseOrder {
				s.end(hook, released, report.Released)
			} else {
				s.failForStop(hook)
			}
			return
		case <-s.callers.interrupt:
			s.end(hook, interrupted, report.Interrupted)
			return
		case <-limit:
			if len(over) > 0 {
				continue // it was in time; we were not, as in a container short of CPU
			}
			s.timeOut(hook, over)
			return
		case <-handOver:
			if s.state == nil {
				// Only the kubelet's call can carry a failure, so it goes on waiting until a sidecar gives us a file.
				handOver = time.After(handOverAfter)
				continue
			}
			s.front.Write(result{ending: handedOver, lingers: true}.encode())
			s.announce(report.HandedOver)
		case <-heartbeat.C:
			s.announce(report.Running)
			s.journal.sendSnapshot() // in case the hook dies with its container
			heartbeat.Reset(heartbeatAfter(time.Since(s.journal.start)))
		case <-redial:
			if s.allReleased() { // the sidecar's order misses a hook that is not connected
				s.failForStop(hook)
				return
			}
			if s.journal.sidecar.Connect() {
				s.announce(report.Running)
			} else if s.state == nil {
				s.store(s.journal.message(report.Running))
			}
		}
	}
}

// end kills the hook, and gives the reason as its outcome.
func (s *supervisor) end(hook *tree, why ending, event report.Event) {
	hook.terminate()
	s.finish(result{ending: why}, event)
}

// failForStop ends the postStart of a pod that is stopping. After a success the pod would turn Ready, and get requests
// although the hook's work is undone.
func (s *supervisor) failForStop(hook *tree) {
	s.podStopping = true
	s.end(hook, interrupted, report.Interrupted)
}

// heartbeatAfter is often while someone may be watching the log, and then seldom.
func heartbeatAfter(elapsed time.Duration) time.Duration {
	if elapsed < 30*time.Second {
		return 5 * time.Second
	}
	return 30 * time.Second
}

func (s *supervisor) timeOut(hook *tree, over <-chan uint8) {
	if s.spec.OnTimeout == Kill {
		// Counted first, because the hook's processes may take the container with them.
		s.killCounted = s.spec.kills.add()
		hook.terminate()
		s.finish(result{ending: timedOut, doubled: s.killCounted && s.spec.kills.count < maxDoublings}, report.Killed)
		return
	}
	s.finish(result{ending: timedOut, lingers: true}, report.Detached)
	code := <-over
	for _, stream := range s.streams {
		closedWithin(stream.ended, stragglerWait)
	}
	late := s.journal.message(report.Exited)
	late.Code = code
	s.journal.conclude(late)
}

// finish gives the hook its outcome. The state file comes first, so that whoever is told of a success can be told the
// same again. The kubelet, by way of a probe or the front, comes last, because it may stop the container at once.
func (s *supervisor) finish(r result, event report.Event) {
	now := time.Now()
	read, write := now, now
	if r.ending == exited {
		read = now.Add(stragglerWait)
		write = now.Add(max(0, s.spec.allowed()-time.Since(s.journal.start)))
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
	outcome := s.journal.message(event)
	outcome.Code, outcome.Sigterm = r.code, s.finalSigterm()
	outcome.Doubled, outcome.PodStopping = r.doubled, s.podStopping
	if s.killCounted {
		outcome.Kills++
	}
	s.store(outcome)
	s.journal.conclude(outcome)
	if s.state != nil {
		s.state.Close()
	}
	s.callers.tell(outcome)
	s.front.Write(r.encode())
}
