package hook

import (
	"bytes"
	"io"
	"os"
	"sync"
	"time"

	"gracekeeper/wrapper/internal/container"
	"gracekeeper/wrapper/internal/report"
)

// journal tells the sidecar about one run of a hook, in constant memory however much the hook prints.
type journal struct {
	spec    Spec
	start   time.Time
	sidecar *report.Client

	mutex   sync.Mutex
	tail    []byte
	fresh   int       // bytes of output since the last outcome
	partial [2][]byte // with OutputAll, each stream's unfinished line
	budget  report.Budget
	skipped uint32 // lines left out since the last one sent
	hasGap  bool   // whether any line was left out since the last outcome
}

func newJournal(spec Spec) *journal {
	var pid1 *os.File
	if spec.Hook == report.PreStop && spec.Container != "" {
		pid1 = container.OpenPID1()
	}
	j := &journal{
		spec: spec, start: time.Now(), sidecar: report.NewClient(spec.Dir.Socket(), pid1),
		tail: make([]byte, 0, report.MaxTail), budget: report.Budget{Burst: 200, PerSecond: 20},
	}
	go func() {
		for range j.sidecar.Snapshots {
			j.sendSnapshot()
		}
	}()
	return j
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

// sendSnapshot tells the sidecar what the hook is doing. The sidecar never logs that.
func (j *journal) sendSnapshot() {
	m := j.message(report.Snapshot)
	m.Processes = describeDescendants()
	j.mutex.Lock()
	defer j.mutex.Unlock()
	m.Tail = j.tail
	j.sidecar.Send(m)
}

// conclude reports an outcome and the hook's last output. That is for the log only after a failure, and if asked for.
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
	failed := outcome.Event != report.Exited || outcome.Code != 0
	outcome.Withheld = failed && j.spec.Output == OutputNone && len(j.tail) > 0
	snapshot := j.message(report.Snapshot)
	snapshot.Tail = j.tail
	messages := []report.Message{snapshot, outcome}
	if failed && (j.spec.Output == OutputTail || j.hasGap) {
		for _, line := range report.LastLines(j.tail[max(0, len(j.tail)-j.fresh):]) {
			output := j.message(report.Output)
			output.Text = line
			messages = append(messages, output)
		}
	}
	j.sidecar.Send(messages...)
	j.fresh, j.skipped, j.hasGap = 0, 0, false
}

// recorder returns the writer for stream 0 (stdout) or 1 (stderr).
func (j *journal) recorder(stream int) io.Writer {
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
	recent := chunk[max(0, len(chunk)-report.MaxTail):]
	kept := j.tail[max(0, len(j.tail)+len(recent)-report.MaxTail):]
	j.tail = append(append(j.tail[:0], kept...), recent...)
	j.fresh += len(recent)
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
		output.Text, output.Skipped = report.Text(line), j.skipped
		sent = j.sidecar.Send(output)
	}
	if sent {
		j.skipped = 0
	} else {
		j.skipped, j.hasGap = j.skipped+1, true
	}
	return sent
}
