package observe

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"sync"
	"time"
)

// fields are what an event says besides its type and time. src/core/rehearsal/events.ts reads them.
type fields map[string]any

func encode(kind string, event fields) []byte {
	event["type"], event["at"] = kind, float64(time.Now().UnixMilli())/1000
	line, _ := json.Marshal(event) // strings, numbers and lists of them always marshal
	return append(line, '\n')
}

// emitter writes whole lines, from any goroutine.
type emitter struct {
	mutex sync.Mutex
	to    io.Writer
}

func (e *emitter) write(lines []byte) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.to.Write(lines)
}

func (e *emitter) emit(kind string, event fields) { e.write(encode(kind, event)) }

// record appends an event to the journal, in one write.
func (s shared) record(kind string, event fields) {
	if journal, err := os.OpenFile(s.journal(), os.O_WRONLY|os.O_APPEND, 0); err == nil {
		journal.Write(encode(kind, event))
		journal.Close()
	}
}

// journalReader follows the journal from its beginning.
type journalReader struct {
	file    *os.File
	read    []byte
	relayed int
}

func (s shared) openJournal() (*journalReader, error) {
	file, err := os.Open(s.journal())
	return &journalReader{file: file}, err
}

// relay prints the whole lines that have been added since the last call.
func (j *journalReader) relay(out *emitter) {
	added, _ := io.ReadAll(j.file)
	j.read = append(j.read, added...)
	if end := bytes.LastIndexByte(j.read, '\n') + 1; end > j.relayed {
		out.write(j.read[j.relayed:end])
		j.relayed = end
	}
}

// count says how many events of a type have been relayed. A hook's output cannot pass for one: its quotes are escaped.
func (j *journalReader) count(kind string) int {
	return bytes.Count(j.read[:j.relayed], []byte(`"type":"`+kind+`"`))
}
