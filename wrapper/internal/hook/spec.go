// Package hook runs one lifecycle hook under a timeout.
//
//	runtime ── front ── supervisor ── hook ── its children
//
// The front is the process that the container runtime started. It alone holds the runtime's pipes, so the kubelet's
// call returns when it exits, whatever the hook left running. It is also what the runtime kills when the kubelet
// restarts. The timer and the hook's pipes therefore belong to the supervisor, which has a session of its own.
//
// A hook runs once in each instance of a container. A later wrapper, such as the startup probe that awaits a hook
// that was handed over, joins the first run: see join.go.
package hook

import (
	"cmp"
	"fmt"
	"time"

	"gracekeeper/wrapper/internal/container"
	"gracekeeper/wrapper/internal/report"
	"gracekeeper/wrapper/internal/volume"
)

// What happens at the timeout.
const (
	Kill   = "kill"
	Detach = "detach"
)

// How much of the hook's output goes to the sidecar's log.
const (
	OutputTail = "tail"
	OutputAll  = "all"
	OutputNone = "none"
)

// Forever stands in for no timeout. It is short enough that the sum of a timeout and a delay cannot overflow.
const Forever = 100 * 365 * 24 * time.Hour

// Exit codes of our own, as timeout(1) and shells have them.
const (
	exitTimedOut      = 124
	exitWrapperFailed = 125
	exitCannotRun     = 126
	exitNotFound      = 127
	exitInterrupted   = 143
)

// Spec is a hook and its timeout.
type Spec struct {
	Hook      string
	Container string
	Limit     time.Duration // zero if there is none
	Delay     time.Duration
	HandOver  bool
	OnTimeout string
	Output    string
	Dir       volume.Dir
	Command   []string

	instance string // of the container; without one, every wrapper runs the hook itself
	kills    killCounter
}

// located returns the spec with the instance of its container filled in, and with the timeout that this start gets.
func (s Spec) located() Spec {
	if s.Container != "" {
		s.instance = container.Instance(s.Container)
	}
	if s.Hook == report.PostStart && s.OnTimeout == Kill {
		s.kills = countKills(s.Dir, s.Container)
		for range min(s.kills.count, maxDoublings) {
			s.Limit = min(2*s.Limit, Forever)
		}
	}
	return s
}

// allowed is how long the hook may run.
func (s Spec) allowed() time.Duration { return cmp.Or(s.Limit, Forever) }

// longestRun is how long after its start a supervisor that has given no outcome counts as frozen.
func (s Spec) longestRun() time.Duration {
	longest := s.Delay + s.allowed() + killWait + supervisorGrace
	if s.Hook == report.PreStop {
		longest += interruptPatience
	}
	return longest
}

func (s Spec) message(event report.Event) report.Message {
	return report.Message{
		Event: event, Container: s.Container, Instance: s.instance, Hook: s.Hook,
		Limit: s.Limit, Delay: s.Delay, Detaches: s.OnTimeout == Detach, Kills: s.kills.count,
	}
}

// ending is why the front returns.
type ending uint8

const (
	exited ending = iota
	timedOut
	released
	interrupted  // by preStop, or because the pod is stopping
	handedOver   // the hook runs on, and await will give its outcome
	unsupervised // the supervisor died or froze
)

// result is the supervisor's one message to the front.
type result struct {
	ending  ending
	code    uint8 // the hook's own, if it exited
	lingers bool  // the supervisor stays on after the front has returned
	doubled bool  // the timeout that killed the hook is doubled for its next start
}

func (r result) encode() []byte {
	encoded := []byte{byte(r.ending), r.code, 0, 0}
	if r.lingers {
		encoded[2] = 1
	}
	if r.doubled {
		encoded[3] = 1
	}
	return encoded
}

func decodeResult(encoded [4]byte) result {
	return result{ending: ending(encoded[0]), code: encoded[1], lingers: encoded[2] == 1, doubled: encoded[3] == 1}
}

// exitCode is what the kubelet is told.
func (s Spec) exitCode(r result) int {
	switch {
	case r.ending == exited:
		return int(r.code)
	case r.ending == interrupted:
		// A success could make the container ready, though its hook never finished.
		return exitInterrupted
	case r.ending == released, r.ending == handedOver, s.OnTimeout == Detach && s.Hook == report.PostStart:
		// The container is to live, and the kubelet stops one whose postStart fails.
		return 0
	case r.ending == unsupervised:
		return exitWrapperFailed
	default:
		return exitTimedOut
	}
}

// notice says what the wrapper did to the hook. It can end up in the pod's status, so it never quotes the hook.
func (s Spec) notice(r result) string {
	fate := "killed"
	if s.OnTimeout == Detach {
		fate = "left running"
	}
	switch r.ending {
	case timedOut:
		return fmt.Sprintf("%s timed out after %v and was %s", s.Hook, s.Limit, fate) + report.NextStart(s.Limit, r.doubled)
	case released:
		return s.Hook + " was released"
	case interrupted:
		return s.Hook + " was ended because the container is stopping"
	case unsupervised:
		return fmt.Sprintf("%s lost its supervisor and was %s", s.Hook, fate)
	default:
		return ""
	}
}
