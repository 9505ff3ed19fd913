package hook

import (
	"errors"
	"fmt"
	"os"
	"time"

	"gracekeeper/wrapper/internal/report"
	"gracekeeper/wrapper/internal/volume"
)

// A wrapper learns of an earlier run of its hook in two ways. The state file in the volume keeps the outcome for the
// container's life, but takes a sidecar to create. The supervisor's socket needs nothing, but goes with the supervisor.

var errNoRun = errors.New("no run of the hook is known")

// joined is how a run that another wrapper started has ended, with the timeout and the action that it was given.
type joined struct {
	spec   Spec
	result result
}

// Await waits for the container's postStart, and returns the exit code that a run which blocked would have returned.
func Await(dir volume.Dir, container string) (int, error) {
	catchSignals() // a hook that signals every process must not fail its own probe
	first, err := join(Spec{Hook: report.PostStart, Container: container, Dir: dir}.located())
	switch {
	case errors.Is(err, errNoRun):
		// A hook is handed over only once it has a state file. So the kubelet has had this one's outcome, or skipped it.
		return 0, nil
	case err != nil:
		return exitWrapperFailed, fmt.Errorf("cannot read the outcome of postStart: %w", err)
	}
	return first.report(), nil
}

func join(spec Spec) (joined, error) {
	if first, err := joinByFile(spec); !errors.Is(err, errNoRun) {
		return first, err
	}
	last, found := askSupervisor(spec, "", spec.longestRun())
	// The supervisor may have got its file meanwhile, and may even have gone since.
	if first, err := joinByFile(spec); !errors.Is(err, errNoRun) || !found {
		return first, err
	}
	return joinedAt(last, spec), nil
}

func joinByFile(spec Spec) (joined, error) {
	if spec.instance == "" {
		return joined{}, errNoRun
	}
	hook := spec.message(report.Running)
	state, err := spec.Dir.ReadState(hook, 0)
	if state.Supervised {
		if spec.HandOver {
			return joined{spec, result{ending: handedOver}}, nil
		}
		remaining := joinedAt(state.Last, spec).spec.longestRun() - state.Last.Elapsed
		state, err = spec.Dir.ReadState(hook, max(remaining, time.Second))
	}
	if errors.Is(err, volume.ErrNoState) {
		err = errNoRun
	}
	return joinedAt(state.Last, spec), err
}

// joinedAt reads a run's last message. One that is no outcome means that its supervisor was lost.
func joinedAt(last report.Message, spec Spec) joined {
	spec.Limit, spec.Delay, spec.OnTimeout = last.Limit, last.Delay, Kill
	if last.Detaches {
		spec.OnTimeout = Detach
	}
	r := result{ending: unsupervised}
	switch last.Event {
	case report.Exited:
		r = result{ending: exited, code: last.Code}
	case report.Killed, report.Detached:
		r = result{ending: timedOut, doubled: last.Doubled}
	case report.Released:
		r.ending = released
	case report.Interrupted:
		r.ending = interrupted
	}
	return joined{spec, r}
}

// report prints how the run ended and returns its exit code. The kubelet puts a probe's words in an Event, so the
// hook's output is never among them.
func (j joined) report() int {
	notice := j.spec.notice(j.result)
	if j.result.ending == unsupervised {
		notice = j.spec.Hook + " lost its supervisor" // and nothing here can reach its processes
	} else if j.result.code != 0 {
		notice = fmt.Sprintf("%s failed with exit code %d", j.spec.Hook, j.result.code)
	}
	if notice != "" {
		fmt.Fprintln(os.Stderr, "gracekeeper-hook:", notice)
	}
	return j.spec.exitCode(j.result)
}
