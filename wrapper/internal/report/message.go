// Package report is the protocol of the sidecar's socket: one JSON message a line. A hook's supervisor sends events,
// and is sent orders of one byte each. The same messages tell later wrappers how a hook stands.
package report

import (
	"bytes"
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
	// MaxTail, MaxProcesses and MaxCommand bound a snapshot.
	MaxTail      = 4096
	MaxProcesses = 8
	MaxCommand   = 200
	// MaxMessage leaves room for the largest snapshot, whose bytes JSON spells in base64.
	MaxMessage = 10 << 10
)

// Order is all that the sidecar ever sends in answer to events.
type Order byte

const (
	ReleaseOrder  Order = 'R' // end the postStart as a success
	FailOrder     Order = 'F' // end it as a failure, because the pod is stopping
	SnapshotOrder Order = 'S'
)

// Event says what a message is about.
type Event string

const (
	Delayed     Event = "delayed" // a preStop waits for its Delay
	Started     Event = "started"
	Running     Event = "running"     // a heartbeat
	HandedOver  Event = "handedOver"  // the kubelet's call has returned, and the hook runs on
	Exited      Event = "exited"      // with Code
	Killed      Event = "killed"      // at its timeout
	Detached    Event = "detached"    // at its timeout
	Released    Event = "released"    // by the release command
	Interrupted Event = "interrupted" // a postStart, by its container's preStop or because its pod is stopping
	Snapshot    Event = "snapshot"    // what the hook is doing, in Tail and Processes
	Output      Event = "output"      // one line, in Text
	Release     Event = "release"     // from the release command, with a ticket in Text
	Claim       Event = "claim"       // a request for the hook's state file
)

var events = []Event{Delayed, Started, Running, HandedOver, Exited, Killed, Detached, Released, Interrupted, Output,
	Snapshot, Release, Claim}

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
	Detaches  bool          `json:"detaches,omitempty"` // the hook is left running at its timeout
	Elapsed   time.Duration `json:"elapsed,omitempty"`
	Code      uint8         `json:"code,omitempty"`
	Sigterm   Sigterm       `json:"sigterm,omitempty"`
	Text      string        `json:"text,omitempty"`
	Skipped   uint32        `json:"skipped,omitempty"` // lines of output left out before this one

	Kills       uint8     `json:"kills,omitempty"`       // how often the default timeout has killed this postStart
	Doubled     bool      `json:"doubled,omitempty"`     // this kill gives the next start twice the time
	PodStopping bool      `json:"podStopping,omitempty"` // why the hook was interrupted
	Withheld    bool      `json:"withheld,omitempty"`    // the hook failed with output that is not for the log
	Tail        []byte    `json:"tail,omitempty"`
	Processes   []Process `json:"processes,omitempty"`
}

// Process is one of a hook's processes. Its id is the one that its own container sees.
type Process struct {
	PID     int    `json:"pid"`
	Command []byte `json:"command"` // the arguments, each ending in NUL
}

// Encode returns the message as a line.
func (m Message) Encode() []byte {
	line, _ := json.Marshal(m) // strings and integers always marshal
	return append(line, '\n')
}

// Decode reads a line from a sender that nothing vouches for. Of what it returns, only Text, Tail and Processes are free text.
func Decode(line []byte) (Message, error) {
	var m Message
	if err := json.Unmarshal(line, &m); err != nil {
		return Message{}, err
	}
	valid := slices.Contains(events, m.Event) && (m.Hook == PostStart || m.Hook == PreStop) &&
		ValidContainer(m.Container) && m.Limit >= 0 && m.Delay >= 0 && m.Elapsed >= 0 && len(m.Text) <= MaxText &&
		len(m.Tail) <= MaxTail && len(m.Processes) <= MaxProcesses &&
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

// LastLines returns the end of a hook's output, as lines that fit a message.
func LastLines(output []byte) []string {
	const maxLines = 20
	lines := []string{}
	for output = bytes.TrimRight(output, "\r\n"); len(output) > 0 && len(lines) < maxLines; {
		start := bytes.LastIndexByte(output, '\n') + 1
		// Of a long line, such as a progress bar's, the end matters most.
		lines = append(lines, Text(output[max(start, len(output)-MaxText):]))
		output = output[:max(0, start-1)]
	}
	slices.Reverse(lines)
	return lines
}

// Text makes a line fit for JSON without making it longer.
func Text(line []byte) string {
	return strings.ToValidUTF8(string(bytes.TrimSuffix(line, []byte("\r"))), "?")
}

// NextStart completes a sentence about a kill at this timeout.
func NextStart(limit time.Duration, doubled bool) string {
	if !doubled {
		return ""
	}
	return "; its next start gets " + (2 * limit).String()
}
