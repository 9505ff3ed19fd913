package sidecar

import (
	"fmt"
	"io"
	"sync"
	"time"

	"gracekeeper/wrapper/internal/report"
)

// The events that the sidecar sees for itself. No sender can name them.
const (
	wentSilent      report.Event = "wentSilent" // a connection closed while its hook ran
	containerExited report.Event = "containerExited"
)

// hookLog writes what containers report. Nothing proves who sent a message, so each line is marked as a report, holds
// free text only in quotes, and is paid for from a budget.
type hookLog struct {
	mutex sync.Mutex
	out   io.Writer
	// Apart, so that a hook that prints a lot cannot crowd out its own outcome.
	events, output report.Budget
	dropped        uint64
	statusCommand  string
}

func newHookLog(out io.Writer, statusCommand string) *hookLog {
	return &hookLog{
		out:           out,
		statusCommand: statusCommand,
		events:        report.Budget{Burst: 100, PerSecond: 10},
		output:        report.Budget{Burst: 400, PerSecond: 50},
	}
}

func (l *hookLog) write(m report.Message) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	budget := &l.events
	if m.Event == report.Output {
		budget = &l.output
	}
	l.dropped += uint64(m.Skipped)
	if !budget.Take(time.Now()) {
		l.dropped++
		return
	}
	gap := ""
	if l.dropped > 0 {
		gap = fmt.Sprintf(" (%d earlier lines dropped)", l.dropped)
		l.dropped = 0
	}
	if m.Event == containerExited {
		fmt.Fprintf(l.out, "%s has exited%s\n", nameOf(m.Container), gap)
		return
	}
	hint := ""
	if m.Withheld && l.statusCommand != "" {
		hint = "; for its output, run: " + l.statusCommand
	}
	fmt.Fprintf(l.out, "%s reports: %s %s%s%s\n", nameOf(m.Container), m.Hook, describe(m), gap, hint)
}

// say writes a line of the sidecar's own.
func (l *hookLog) say(text string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	fmt.Fprintln(l.out, "gracekeeper-hook:", text)
}

func nameOf(container string) string {
	if container == "" {
		return "a container"
	}
	return fmt.Sprintf("container %q", container)
}

func describe(m report.Message) string {
	elapsed := m.Elapsed.Round(time.Millisecond)
	limit := "no limit"
	if m.Limit > 0 {
		limit = fmt.Sprint("limit ", m.Limit)
	}
	switch m.Event {
	case report.Delayed:
		return fmt.Sprintf("will start after a delay of %v", m.Delay)
	case report.Started:
		return "started, " + limit
	case report.HandedOver:
		return "was handed over to the startup probe"
	case report.Interrupted:
		if m.PodStopping {
			return fmt.Sprintf("was interrupted after %v, because the pod is stopping", elapsed)
		}
		return fmt.Sprintf("was ended by preStop after %v", elapsed)
	case report.Running:
		return fmt.Sprintf("still running after %v, %s", elapsed.Round(time.Second), limit)
	case report.Exited:
		if m.Code == 0 {
			return fmt.Sprintf("succeeded after %v", elapsed)
		}
		return fmt.Sprintf("failed with exit code %d after %v", m.Code, elapsed)
	case report.Killed:
		return fmt.Sprintf("timed out after %v and was killed", m.Limit) + report.NextStart(m.Limit, m.Doubled)
	case report.Detached:
		return fmt.Sprintf("timed out after %v and was left running", m.Limit)
	case report.Released:
		return fmt.Sprintf("was released after %v", elapsed)
	case wentSilent:
		return "went silent with no outcome, as when its container stops"
	default:
		return fmt.Sprintf("output: %q", m.Text)
	}
}
