// Package report is the protocol of the sidecar's socket: one JSON message a line. A hook's supervisor sends events,
// and is sent one byte back if it is to release its hook. The same messages tell later wrappers how a hook stands.
package report

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"
)

// The hooks, as Kubernetes spells them.
const (
	PostStart = "postStart"
	PreStop   = "preStop"
)

const (
	// MaxText is the most bytes of a hook's output that one message holds.
	MaxText = 512
	// MaxMessage leaves room for MaxText bytes that JSON spells with six each.
	MaxMessage = 4096
	// ReleaseOrder is all that the sidecar ever sends in answer to events.
	ReleaseOrder = "R"
)

// Event says what a message is about.
type Event string

const (
	Delayed     Event = "delayed" // a preStop waits for its Delay
	Started     Event = "started"
	Running     Event = "running"     // a heartbeat
	HandedOver  Event = "handedOver"  // the kubelet's call has returned, and the hook runs on
	Exited      Event = "exited"      // with Code
	Killed      Event = "killed"      // at its limit
	Detached    Event = "detached"    // at its limit
	Released    Event = "released"    // by the release command
	Interrupted Event = "interrupted" // a postStart, by its container's preStop
	Output      Event = "output"      // one line, in Text
	Release     Event = "release"     // from the release command, with a ticket in Text
	Claim       Event = "claim"       // a request for the hook's state file
)

var events = []Event{Delayed, Started, Running, HandedOver, Exited, Killed, Detached, Released, Interrupted, Output,
	Release, Claim}

// Unfinished says whether a hook whose latest event is this one has no outcome yet.
func (e Event) Unfinished() bool {
	return e == Delayed || e == Started || e == Running || e == HandedOver
}

// Sigterm says whether a container's PID 1 can act on SIGTERM. It is empty where that cannot be told.
type Sigterm string

const (
	Handled   Sigterm = "handled"
	Unhandled Sigterm = "unhandled"
)

// Message is one event of a hook. It is complete in itself, so a sidecar that has just restarted can log it.
type Message struct {
	Event     Event         `json:"event"`
	Container string        `json:"container,omitempty"`
	Instance  string        `json:"instance,omitempty"` // changes when the container restarts
	Hook      string        `json:"hook"`
	Limit     time.Duration `json:"limit,omitempty"` // zero if there is none
	Delay     time.Duration `json:"delay,omitempty"`
	Detaches  bool          `json:"detaches,omitempty"` // the hook is left running at its limit
	Elapsed   time.Duration `json:"elapsed,omitempty"`
	Code      uint8         `json:"code,omitempty"`
	Sigterm   Sigterm       `json:"sigterm,omitempty"`
	Text      string        `json:"text,omitempty"`
	Skipped   uint32        `json:"skipped,omitempty"` // lines of output left out before this one
}

// Encode returns the message as a line.
func (m Message) Encode() []byte {
	line, _ := json.Marshal(m) // strings and integers always marshal
	return append(line, '\n')
}

// Decode reads a line from a sender that nothing vouches for. Of what it returns, only Text is free text.
func Decode(line []byte) (Message, error) {
	var m Message
	if err := json.Unmarshal(line, &m); err != nil {
		return Message{}, err
	}
	valid := slices.Contains(events, m.Event) && (m.Hook == PostStart || m.Hook == PreStop) &&
		ValidContainer(m.Container) && m.Limit >= 0 && m.Delay >= 0 && m.Elapsed >= 0 && len(m.Text) <= MaxText &&
		len(m.Instance) <= 16 && strings.Trim(m.Instance, "0123456789abcdef") == "" &&
		(m.Sigterm == "" || m.Sigterm == Handled || m.Sigterm == Unhandled)
	if !valid {
		return Message{}, errors.New("not a report")
	}
	return m, nil
}

// ValidContainer says whether name is empty or has the length and characters of a container's name.
func ValidContainer(name string) bool {
	return len(name) <= 63 && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}
