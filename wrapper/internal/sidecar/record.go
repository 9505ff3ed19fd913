package sidecar

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"slices"
	"sync"
	"time"

	"gracekeeper/wrapper/internal/report"
	"gracekeeper/wrapper/internal/volume"
)

// DefaultRecordPath is the file that the kubelet copies into the pod's status when the sidecar exits.
const DefaultRecordPath = "/dev/termination-log"

const (
	// maxRecordBytes is under 1 KiB, which is what the kubelet leaves each message in a pod of twelve containers.
	maxRecordBytes = 1023
	// maxContainers bounds memory, since a sender can claim any name.
	maxContainers = 64
)

// record is the sidecar's termination message: how the hooks of each container's latest instance went.
type record struct {
	path string

	mutex sync.Mutex
	hooks []*hookEntry
	size  int // of the file
	// earlier holds the last failure of each hook before its container restarted. Only status shows it.
	earlier []*hookEntry
}

// hookEntry is what the sidecar knows of one hook.
type hookEntry struct {
	last  report.Message
	heard time.Time
	from  *peer // nil if it was read from a state file

	snapshot report.Message
}

// The record's JSON. Other programs read it, so a field may be added but never changed.
type (
	recordJSON struct {
		Version    int              `json:"version"`
		Containers []*containerJSON `json:"containers"`
	}
	containerJSON struct {
		Name    string         `json:"name"`
		Sigterm report.Sigterm `json:"sigterm,omitempty"`
		Hooks   []hookJSON     `json:"hooks"`
	}
	hookJSON struct {
		Hook        string  `json:"hook"`
		Seconds     float64 `json:"seconds"`
		Outcome     string  `json:"outcome"`
		ExitCode    uint8   `json:"exitCode,omitempty"`
		Kills       uint8   `json:"kills,omitempty"`
		PodStopping bool    `json:"podStopping,omitempty"`
	}
)

func newRecord(path string) *record { return &record{path: path} }

// restore takes up what happened before the sidecar restarted, or while it was down.
func (r *record) restore(states []volume.State) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, state := range states {
		if state.Last.Event.Unfinished() && !state.Supervised {
			state.Last.Event = report.Interrupted
		}
		r.put(state.Last, nil)
	}
	r.write()
}

// note records an event.
func (r *record) note(m report.Message, from *peer) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.put(m, from)
	r.write()
}

// put returns the hook's new entry, or nil if the message does not count.
func (r *record) put(m report.Message, from *peer) *hookEntry {
	r.hooks = slices.DeleteFunc(r.hooks, func(e *hookEntry) bool {
		restarted := e.last.Container == m.Container && e.last.Instance != m.Instance
		if restarted && e.outcome() != "succeeded" {
			if e.last.Event.Unfinished() {
				e.markInterrupted()
			}
			r.earlier = append(slices.DeleteFunc(r.earlier, func(old *hookEntry) bool { return old.isOf(e.last) }), e)
		}
		return restarted
	})
	entry := &hookEntry{last: m, heard: time.Now(), from: from}
	switch i := indexOf(r.hooks, m); {
	case i >= 0 && r.hooks[i].last.Event == report.Detached && m.Event == report.Exited:
		return nil // a hook that was left running at its timeout has timed out, however it ends
	case i >= 0:
		entry.snapshot, r.hooks[i] = r.hooks[i].snapshot, entry
	case m.Container != "" && len(r.hooks) < 2*maxContainers:
		r.hooks = append(r.hooks, entry)
	default:
		return nil
	}
	return entry
}

func indexOf(hooks []*hookEntry, m report.Message) int {
	return slices.IndexFunc(hooks, func(e *hookEntry) bool { return e.isOf(m) })
}

func (e *hookEntry) isOf(m report.Message) bool {
	return e.last.Container == m.Container && e.last.Hook == m.Hook
}

func (e *hookEntry) markInterrupted() {
	e.last.Elapsed = e.elapsed()
	e.last.Event = report.Interrupted
}

// interrupt records that a connection has closed with no outcome, unless its hook has been heard from on another.
func (r *record) interrupt(from *peer) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, e := range r.hooks {
		if e.from == from && e.last.Event.Unfinished() {
			e.markInterrupted()
		}
	}
	r.write()
}

// close brings the times of running hooks up to date. It keeps the lock, so that the exit cannot cut a write short.
func (r *record) close() {
	r.mutex.Lock()
	r.write()
}

// write rewrites the file in place, because it is a mount point. Outside a pod there is none, and nothing is written.
func (r *record) write() {
	file, err := os.OpenFile(r.path, os.O_WRONLY, 0)
	if err != nil {
		return
	}
	defer file.Close()
	// Spaces cover the rest of a longer record, so that the file is valid even if the sidecar is killed before the cut.
	line := encodeRecord(r.hooks)
	file.WriteAt(append(line, bytes.Repeat([]byte(" "), max(0, r.size-len(line)))...), 0)
	file.Truncate(int64(len(line)))
	r.size = len(line)
}

// encodeRecord returns as many hooks as fit, the most important first.
func encodeRecord(hooks []*hookEntry) []byte {
	hooks = slices.Clone(hooks)
	slices.SortStableFunc(hooks, func(a, b *hookEntry) int {
		return cmp.Or(cmp.Compare(b.importance(), a.importance()), cmp.Compare(b.elapsed(), a.elapsed()))
	})
	whole := recordJSON{Version: 1, Containers: []*containerJSON{}}
	line, _ := json.Marshal(whole) // strings and finite numbers always marshal
	for _, e := range hooks {
		whole.add(e)
		longer, _ := json.Marshal(whole)
		if len(longer) > maxRecordBytes {
			break
		}
		line = longer
	}
	return line
}

func (r *recordJSON) add(e *hookEntry) {
	i := slices.IndexFunc(r.Containers, func(c *containerJSON) bool { return c.Name == e.last.Container })
	if i < 0 {
		i, r.Containers = len(r.Containers), append(r.Containers, &containerJSON{Name: e.last.Container})
	}
	container := r.Containers[i]
	container.Sigterm = cmp.Or(container.Sigterm, e.last.Sigterm)
	container.Hooks = append(container.Hooks, e.json())
}

func (e *hookEntry) json() hookJSON {
	return hookJSON{
		Hook: e.last.Hook, Seconds: float64(e.elapsed().Milliseconds()) / 1000, Outcome: e.outcome(), ExitCode: e.last.Code,
		Kills: e.last.Kills, PodStopping: e.last.PodStopping,
	}
}

// importance puts trouble before success, and then preStop before postStart, since the record is read after a stop.
func (e *hookEntry) importance() (rank int) {
	if e.outcome() != "succeeded" || e.last.Sigterm == report.Unhandled {
		rank += 2
	}
	if e.last.Hook == report.PreStop {
		rank++
	}
	return rank
}

func (e *hookEntry) elapsed() time.Duration {
	switch {
	case e.last.Event == report.Delayed:
		return 0
	case e.last.Event.Unfinished():
		return e.last.Elapsed + time.Since(e.heard)
	default:
		return e.last.Elapsed
	}
}

func (e *hookEntry) outcome() string {
	switch e.last.Event {
	case report.Exited:
		if e.last.Code != 0 {
			return "failed"
		}
		return "succeeded"
	case report.Killed, report.Detached:
		return "timed-out"
	case report.Released:
		return "released"
	case report.Interrupted:
		return "interrupted"
	default:
		return "running"
	}
}
