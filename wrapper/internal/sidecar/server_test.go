package sidecar

import (
	"bytes"
	"io"
	"net"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"gracekeeper/wrapper/internal/report"
	"gracekeeper/wrapper/internal/volume"
)

var (
	started  = report.Message{Event: report.Started, Container: "other", Hook: report.PostStart, Limit: time.Minute}
	released = report.Message{Event: report.Released, Container: "other", Hook: report.PostStart}
	logLine  = regexp.MustCompile(`^(a container|container "[a-z0-9-]{1,63}") reports: (postStart|preStop) ` +
		`([a-zSµ0-9., ]+|output: "([^"\\]|\\.)*")( \(\d+ earlier lines dropped\))?$`)
)

// exchange sends bytes to the server as one connection, and returns once it has finished with them.
func exchange(s *server, sent []byte) {
	client, conn := net.Pipe()
	p := s.admit(conn)
	go io.Copy(io.Discard, client)
	client.Write(sent)
	client.Close()
	<-p.gone
}

// runHook connects a supervisor whose postStart is running. The function ends it, and says whether it was released.
func runHook(s *server) (wasReleased func() bool) {
	client, conn := net.Pipe()
	p := s.admit(conn)
	client.Write(started.Encode())
	client.Write(started.Encode()) // the pipe has no buffer, so the first has been acted on when this returns
	ordered := make(chan bool, 1)
	go func() {
		n, _ := client.Read(make([]byte, 1))
		ordered <- n > 0
		client.Write(released.Encode())
		client.Close()
	}()
	return func() bool {
		client.Close()
		<-p.gone
		return <-ordered
	}
}

func releaseWith(ticket string) []byte {
	return report.Message{Event: report.Release, Hook: report.PostStart, Text: ticket}.Encode()
}

func FuzzSocket(f *testing.F) {
	dir := f.TempDir()
	// Files that a ticket's name must not be able to reach.
	os.Mkdir(dir+"/release-A", 0o755)
	os.WriteFile(dir+"/empty", nil, 0o644)

	output := report.Message{Event: report.Output, Hook: report.PreStop, Text: "a\nb\x1b[2J\u202e\"", Skipped: 3}
	for _, seed := range [][]byte{
		append(started.Encode(), released.Encode()...), output.Encode(), bytes.Repeat(started.Encode(), 200),
		releaseWith(""), releaseWith("A"), releaseWith("A/../empty"), []byte(string(report.ReleaseOrder) + "\n"),
		[]byte(`{"event":"exited","hook":"preStop","code":255,"elapsed":9223372036854775807}` + "\n"),
		[]byte(`{"event":"started","hook":"postStart","container":"a\nb"}` + "\n"),
		[]byte(`{"event":"started","hook":"postStart\n"}` + "\n"),
		[]byte(`{"event":"output","hook":"preStop","text":"` + strings.Repeat("x", 3000) + `"}` + "\n"),
		bytes.Repeat([]byte("["), 10_000),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, sent []byte) {
		var log bytes.Buffer
		s := newServer(volume.Dir(dir), Settings{}, "", &log)
		wasReleased := runHook(s)
		exchange(s, sent)
		if wasReleased() {
			t.Error("another container's hook was released")
		}
		if len(s.peers) > 0 {
			t.Error("a connection was not forgotten")
		}
		for line := range strings.SplitSeq(strings.TrimSuffix(log.String(), "\n"), "\n") {
			printable := utf8.ValidString(line) && !strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) })
			if !printable || !logLine.MatchString(line) || len(line) > 4*report.MaxText+200 {
				t.Errorf("logged %q", line)
			}
		}
	})
}

func TestATicketReleasesItsContainerOnce(t *testing.T) {
	s := newServer(volume.Dir(t.TempDir()), Settings{}, "", io.Discard)
	elsewhere, _ := s.dir.WriteTicket("web")
	ticket, _ := s.dir.WriteTicket("other")
	for _, c := range []struct {
		name, ticket string
		want         bool
	}{{"for another container", elsewhere, false}, {"for this one", ticket, true}, {"used before", ticket, false}} {
		wasReleased := runHook(s)
		exchange(s, releaseWith(c.ticket))
		if got := wasReleased(); got != c.want {
			t.Errorf("a ticket %s: released is %v", c.name, got)
		}
	}
}

func TestTheLogIsLimitedInRateAcrossConnections(t *testing.T) {
	var log bytes.Buffer
	s := newServer(volume.Dir(t.TempDir()), Settings{}, "", &log)
	output := report.Message{Event: report.Output, Hook: report.PostStart, Text: "x"}
	start := time.Now()
	for range 100 {
		exchange(s, bytes.Repeat(output.Encode(), 100))
	}
	exchange(s, released.Encode())
	if !strings.Contains(log.String(), "was released") || !strings.Contains(log.String(), "earlier lines dropped") {
		t.Error("a flood of output hid an outcome, or its own gap")
	}
	for range 100 {
		exchange(s, bytes.Repeat(started.Encode(), 100))
	}
	if lines, most := strings.Count(log.String(), "\n"), 500+60*time.Since(start).Seconds(); float64(lines) > most {
		t.Errorf("%d lines, want at most %.0f", lines, most)
	}
}

func TestConnectionsThatStayOpenAreBounded(t *testing.T) {
	s := newServer(volume.Dir(t.TempDir()), Settings{}, "", io.Discard)
	before := runtime.NumGoroutine()
	for range 20 * maxPeers {
		client, conn := net.Pipe()
		defer client.Close()
		s.admit(conn)
		client.Write([]byte(`{"event":`))
	}
	if added := runtime.NumGoroutine() - before; added > 2*maxPeers {
		t.Errorf("%d goroutines for at most %d connections", added, maxPeers)
	}
}
