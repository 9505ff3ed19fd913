package hook

import (
	"bytes"
	"io"
	"os"
	"strconv"
	"syscall"
	"time"

	"gracekeeper/wrapper/internal/report"
)

const (
	// killWait is the time between TERM and KILL.
	killWait = time.Second
	// killPatience bounds the wait for processes that KILL does not end: those of another user, or stuck on a disk.
	killPatience = 200 * time.Millisecond
)

// tree is all the descendants of this process, which stem from one child.
type tree struct {
	root   int
	exited chan uint8    // receives the root's exit code
	empty  chan struct{} // closed when no descendant is left
}

// adoptOrphans makes this process the parent of any descendant whose own parent dies. A daemon then cannot leave the
// tree, as it leaves its process group with setsid.
func adoptOrphans() {
	const prSetChildSubreaper = 36
	syscall.RawSyscall(syscall.SYS_PRCTL, prSetChildSubreaper, 1, 0)
}

// watchTree reaps every child from now on.
func watchTree(root int) *tree {
	t := &tree{root: root, exited: make(chan uint8, 1), empty: make(chan struct{})}
	go func() {
		defer close(t.empty)
		for awaited := root; ; {
			pid, status, err := wait(-1)
			if err != nil {
				return
			}
			if pid == awaited {
				awaited = 0 // the number may be used again
				t.exited <- exitCodeOf(status)
			}
		}
	}()
	return t
}

func wait(pid int) (reaped int, status syscall.WaitStatus, err error) {
	for {
		if reaped, err = syscall.Wait4(pid, &status, 0, nil); err != syscall.EINTR {
			return reaped, status, err
		}
	}
}

// exitCodeOf gives the code that a container runtime reports for a status.
func exitCodeOf(status syscall.WaitStatus) uint8 {
	if status.Signaled() {
		return 128 + uint8(status.Signal())
	}
	return uint8(status.ExitStatus())
}

// terminate ends every process of the tree, and returns as soon as they are gone.
func (t *tree) terminate() {
	t.signalAll(syscall.SIGTERM, syscall.SIGCONT) // a stopped process acts on TERM only once it runs
	if closedWithin(t.empty, killWait) {
		return
	}
	// Again and again, since a process can fork between being listed and being killed.
	for deadline := time.Now().Add(killPatience); time.Now().Before(deadline); {
		t.signalAll(syscall.SIGKILL)
		if closedWithin(t.empty, 10*time.Millisecond) {
			return
		}
	}
}

func (t *tree) signalGroup(signal syscall.Signal) { syscall.Kill(-t.root, signal) }

// signalAll signals each process once: the root's group as a whole, which works without /proc, then those that left it.
func (t *tree) signalAll(signals ...syscall.Signal) {
	processes := descendants()
	for _, signal := range signals {
		t.signalGroup(signal)
		for _, p := range processes {
			if p.group != t.root {
				syscall.Kill(p.pid, signal)
			}
		}
	}
}

type process struct{ pid, parent, group int }

func descendants() []process {
	self := os.Getpid()
	if link, _ := os.Readlink("/proc/self"); link != strconv.Itoa(self) {
		return nil // no /proc, or that of another PID namespace, whose numbers would name the wrong processes
	}
	entries, _ := os.ReadDir("/proc")
	children := map[int][]process{}
	for _, entry := range entries {
		if p, ok := readProcess(entry.Name()); ok {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	found := children[self]
	delete(children, self)
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
		delete(children, found[i].pid)
	}
	return found
}

// describeDescendants returns the first of the hook's processes, parents before their children.
func describeDescendants() (described []report.Process) {
	for _, p := range descendants() {
		file, err := os.Open("/proc/" + strconv.Itoa(p.pid) + "/cmdline")
		if err != nil {
			continue
		}
		command, _ := io.ReadAll(io.LimitReader(file, report.MaxCommand))
		file.Close()
		if described = append(described, report.Process{PID: p.pid, Command: command}); len(described) == report.MaxProcesses {
			break
		}
	}
	return described
}

func readProcess(name string) (p process, ok bool) {
	pid, err := strconv.Atoi(name)
	if err != nil {
		return p, false
	}
	// "pid (name) state parent group …", where the name may itself hold spaces and brackets.
	stat, _ := os.ReadFile("/proc/" + name + "/stat")
	fields := bytes.SplitN(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" "), 5)
	if len(fields) < 5 {
		return p, false
	}
	parent, _ := strconv.Atoi(string(fields[2]))
	group, _ := strconv.Atoi(string(fields[3]))
	return process{pid: pid, parent: parent, group: group}, true
}
