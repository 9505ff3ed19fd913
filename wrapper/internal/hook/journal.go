package hook

import (
	"bytes"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"gracekeeper/wrapper/internal/container"
	"gracekeeper/wrapper/internal/report"
)

const (
	tailBytes = 4096
	tailLines = 20
)

// journal tells the sidecar about one run of a hook, in constant memory however much the hook prints.
type journal struct {
	spec    Spec
	start   time.Time
	sidecar *report.Client

	mutex   sync.Mutex
	tail    []byte
	partial [2][]byte // with OutputAll, each stream's unfinished line
	budget  report.Budget
	skipped uint32 // lines left out since the last one sent
}

func newJournal(spec Spec) *journal {
	var pid1 *os.File
	if spec.Hook == report.PreStop && spec.Container != "" {
		pid1 = container.OpenPID1()
	}
	return &journal{
		spec: spec, start: time.Now(), sidecar: report.NewClient(spec.Dir.Socket(), pid1),
		tail: make([]byte, 0, tailBytes), budget: report.Budget{Burst: 200, PerSecond: 20},
	}
}

func (j *journal) message(event report.Event) report.Message {
	m := j.spec.message(event)
	m.Elapsed = time.Since(j.start)
	return m
}

func (j *journal) announce(m report.Message) {
	j.sidecar.Connect()
	j.sidecar.Send(m)
}

// conclude reports an outcome and, if it is a failure, the output that the sidecar has not seen.
func (j *journal) conclude(outcome report.Message) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.sidecar.Connect()
	for stream := range j.partial {
		if len(j.partial[stream]) > 0 {
			j.sendPartial(stream)
		}
	}

	outcome.Skipped = j.skipped
	messages := []report.Message{outcome}
	failed := outcome.Event != report.Exited || outcome.Code != 0
	if failed && (j.spec.Output == OutputTail || j.skipped > 0) {
		for _, line := range lastLines(j.tail) {
			output := j.message(report.Output)
			output.Text = line
			messages = append(messages, output)
		}
	}
	j.sidecar.Send(messages...)
	j.tail, j.skipped = j.tail[:0], 0
}

// recorder returns the writer for stream 0 (stdout) or 1 (stderr).
func (j *journal) recorder(stream int) io.Writer {
	if j.spec.Output == OutputNone {
		return io.Discard
	}
	return recorder{j, stream}
}

type recorder struct {
	journal *journal
	stream  int
}

func (r recorder) Write(chunk []byte) (int, error) {
	j := r.journal
	j.mutex.Lock()
	defer j.mutex.Unlock()
	recent := chunk[max(0, len(chunk)-tailBytes):]
	kept := j.tail[max(0, len(j.tail)+len(recent)-tailBytes):]
	j.tail = append(append(j.tail[:0], kept...), recent...)
	if j.spec.Output == OutputAll {
		j.sendLines(r.stream, chunk)
	}
	return len(chunk), nil
}

func (j *journal) sendLines(stream int, chunk []byte) {
	for {
		line, rest, complete := bytes.Cut(chunk, []byte("\n"))
		room := report.MaxText - len(j.partial[stream])
		j.partial[stream] = append(j.partial[stream], line[:min(room, len(line))]...)
		if !complete {
			return
		}
		if !j.sendPartial(stream) {
			// Skipping the chunk's other lines at once keeps a flood from being slowed by us.
			j.skipped += uint32(bytes.Count(rest, []byte("\n")))
			rest = rest[bytes.LastIndexByte(rest, '\n')+1:]
		}
		chunk = rest
	}
}

func (j *journal) sendPartial(stream int) (sent bool) {
	line := j.partial[stream]
	j.partial[stream] = line[:0]
	if j.budget.Take(time.Now()) {
		output := j.message(report.Output)
		output.Text, output.Skipped = text(line), j.skipped
		sent = j.sidecar.Send(output)
	}
	if j.skipped++; sent {
		j.skipped = 0
	}
	return sent
}

func lastLines(output []byte) []string {
	var lines []string
	for output = bytes.TrimRight(output, "\r\n"); len(output) > 0 && len(lines) < tailLines; {
		start := bytes.LastIndexByte(output, '\n') + 1
		// Of a long line, such as a progress bar's, the end is the news.
		lines = append(lines, text(output[max(start, len(output)-report.MaxText):]))
		output = output[:max(0, start-1)]
	}
	slices.Reverse(lines)
	return lines
}

// text makes a line fit for JSON without making it longer.
func text(line []byte) string {
	return strings.ToValidUTF8(string(bytes.TrimSuffix(line, []byte("\r"))), "?")
}
