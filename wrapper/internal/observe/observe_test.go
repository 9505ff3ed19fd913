package observe

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestRequestIsCutOnlyIfTheServerHeldIt(t *testing.T) {
	sockets, err := openSocketTable()
	if err != nil {
		t.Fatal(err)
	}
	read := func(l net.Listener) net.Conn {
		conn, _ := l.Accept()
		http.ReadRequest(bufio.NewReader(conn))
		return conn
	}
	cases := []struct {
		name, want string
		serve      func(l net.Listener, accepted <-chan struct{})
	}{
		{"answered", "answered", func(l net.Listener, _ <-chan struct{}) {
			io.WriteString(read(l), "HTTP/1.1 204 No Content\r\n\r\n")
		}},
		{"read and dropped", "cut", func(l net.Listener, accepted <-chan struct{}) {
			conn := read(l)
			<-accepted
			conn.Close()
		}},
		{"half answered", "cut", func(l net.Listener, accepted <-chan struct{}) {
			conn := read(l)
			io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf")
			<-accepted
			conn.Close()
		}},
		{"left in the kernel's queue", "refused", func(l net.Listener, _ <-chan struct{}) {
			time.Sleep(5 * pollInterval)
			l.Close()
		}},
		{"accepted and never read", "refused", func(l net.Listener, _ <-chan struct{}) {
			conn, _ := l.Accept()
			time.Sleep(5 * pollInterval)
			conn.Close()
		}},
	}
	for _, c := range cases {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		accepted := make(chan struct{})
		go c.serve(listener, accepted)
		request, _ := http.NewRequest(http.MethodGet, "http://"+listener.Addr().String(), nil)
		watcher := networkWatcher{sockets: sockets}
		if got := watcher.send(request, func() { close(accepted) }); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
		listener.Close()
	}
}

func TestPortsAreThoseOfTheContainersProcesses(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	other := exec.Command("sleep", "60")
	if err := other.Start(); err != nil {
		t.Fatal(err)
	}
	defer other.Process.Kill()
	sockets, _ := openSocketTable()
	listeners, err := sockets.listeners()
	if err != nil {
		t.Fatal(err)
	}
	for pid, want := range map[int]bool{os.Getpid(): true, other.Process.Pid: false} {
		p, _ := readProcess(pid)
		watcher := processWatcher{known: map[int]process{pid: p}, listeners: listeners}
		if got := slices.Contains(watcher.ownPorts(), listener.Addr().(*net.TCPAddr).Port); got != want {
			t.Errorf("process %s owns the port: got %v, want %v", p.name, got, want)
		}
	}
}

func TestKilledProcessEndsBeforeItsPortCloses(t *testing.T) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	socket, _ := listener.File()
	server := exec.Command("sleep", "60")
	server.ExtraFiles = []*os.File{socket}
	if err := errors.Join(server.Start(), socket.Close(), listener.Close()); err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	sockets, _ := openSocketTable()
	watcher := processWatcher{out: &emitter{to: &out}}
	watcher.pollProcesses()
	watcher.pollPorts(sockets)
	out.Reset()

	// The kill comes between a look at the processes and the look at the ports that follows it.
	server.Process.Kill()
	server.Wait()
	watcher.pollPorts(sockets)
	beforePorts, _, hasPorts := strings.Cut(out.String(), `"type":"ports"`)
	if exit := fmt.Sprintf(`"pid":%d,"type":"exit"`, server.Process.Pid); !hasPorts || !strings.Contains(beforePorts, exit) {
		t.Errorf("want %s and then the ports, got %s", exit, out.String())
	}
}

func TestProcessIsNotAliveWhileItIsBeingKilled(t *testing.T) {
	for range 20 {
		victim := exec.Command("sleep", "60")
		if err := victim.Start(); err != nil {
			t.Fatal(err)
		}
		_, before := readProcess(victim.Process.Pid)
		victim.Process.Kill()
		_, after := readProcess(victim.Process.Pid)
		victim.Wait()
		if !before || after {
			t.Fatalf("alive before the kill: %v, and after it: %v", before, after)
		}
	}
}

func TestHookIsRecordedWithTheEndOfItsOutput(t *testing.T) {
	cases := []struct {
		argv    []string
		timeout time.Duration
		code    int
		ending  string
	}{
		{[]string{"sh", "-c", "seq 100000; echo last >&2; exit 3"}, 0, 3, "100000\nlast\n"},
		{[]string{"sh", "-c", "kill -TERM $$"}, 0, 143, ""},
		{[]string{"/no/such/program"}, 0, exitNotFound, "no such file or directory\n"},
		{[]string{"sleep", "5"}, time.Millisecond, exitTimedOut, ""},
	}
	for _, c := range cases {
		s := shared(t.TempDir())
		os.WriteFile(s.journal(), nil, 0o666)
		code := s.runHook("web", "preStop", c.timeout, c.argv)
		journal, _ := os.ReadFile(s.journal())
		var end struct {
			ExitCode int
			Output   string
		}
		json.Unmarshal(bytes.Split(journal, []byte("\n"))[1], &end)
		if code != c.code || end.ExitCode != c.code || !strings.HasSuffix(end.Output, c.ending) || len(end.Output) > tailBytes {
			t.Errorf("%v: got %d and %+v", c.argv, code, end)
		}
	}
}
