package observe

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"gracekeeper/wrapper/internal/container"
)

const (
	tickInterval = 100 * time.Millisecond
	// A container with many processes is polled less often, which keeps the observer to a small share of a core.
	intervalPerProcess = 3 * time.Millisecond
	maxThreads         = 48
	// The first words of a command are enough to name its program.
	commandWords, wordBytes = 3, 200
	// Linux gives CPU time in hundredths of a second, whatever its own clock.
	ticksPerSecond = 100
)

// identity is what the event "process" tells, and tells again whenever it changes.
type identity struct {
	name            string
	parent, uid     int
	caught, blocked uint64
}

// activity is what a process has done since it started.
type activity struct {
	Wakes      int     `json:"wakes"`
	CPUSeconds float64 `json:"cpuSeconds"`
	Runnable   bool    `json:"runnable"`
}

type process struct {
	identity
	activity
}

// processWatcher holds what has been reported of one container.
type processWatcher struct {
	out       *emitter
	container string
	known     map[int]process
	foreign   map[int]bool // where the pod shares its process namespace, whether a process is another container's
	listeners []listener
}

// watchProcesses reports the container's processes and ports until it is killed with them.
func (s shared) watchProcesses(name string, isSidecar bool, out *emitter) error {
	journal, err := s.openJournal()
	if err == nil && !isSidecar {
		err = lock(s.appsLock(), syscall.LOCK_SH)
	}
	if err != nil {
		return err
	}
	sockets, err := openSocketTable()
	if err != nil {
		return err
	}
	w := processWatcher{out: out, container: name, known: map[int]process{}}
	if !container.Holds(1) {
		w.foreign = map[int]bool{}
	}
	for lastTick := (time.Time{}); ; time.Sleep(max(pollInterval, time.Duration(len(w.known))*intervalPerProcess)) {
		w.pollProcesses()
		if time.Since(lastTick) < tickInterval {
			continue
		}
		lastTick = time.Now()
		if err := w.pollPorts(sockets); err != nil {
			return err
		}
		journal.relay(out)
		w.tick()
	}
}

// tick reports what each process has done. The last tick dates the container's end.
func (w *processWatcher) tick() {
	activities := map[int]activity{}
	for pid, p := range w.known {
		p.Runnable = isRunnable(pid)
		activities[pid] = p.activity
	}
	w.out.emit("tick", fields{"container": w.container, "processes": activities})
}

func (w *processWatcher) pollProcesses() {
	present := map[int]process{}
	for _, name := range namesIn("/proc") {
		pid, err := strconv.Atoi(name)
		if err != nil || pid == os.Getpid() || w.isForeign(pid) {
			continue
		}
		p, isAlive := readProcess(pid)
		if !isAlive {
			continue
		}
		if present[pid] = p; p.identity != w.known[pid].identity {
			w.out.emit("process", fields{
				"container": w.container, "pid": pid, "parent": p.parent, "command": commandOf(pid, p.name),
				"catches": signalsIn(p.caught), "blocks": signalsIn(p.blocked),
				// While a process is inside sigwait, its masks lack the signals that it waits for.
				"sigwaits": strings.Contains(readProc(pid, "wchan"), "sigtimedwait"),
			})
		}
	}
	for _, pid := range slices.Sorted(maps.Keys(w.known)) {
		if _, isPresent := present[pid]; !isPresent {
			w.out.emit("exit", fields{"container": w.container, "pid": pid})
		}
	}
	w.known = present
}

func (w *processWatcher) isForeign(pid int) bool {
	if _, isKnown := w.foreign[pid]; w.foreign != nil && !isKnown {
		w.foreign[pid] = !container.Holds(pid)
	}
	return w.foreign[pid]
}

// pollPorts reports which of the pod's listening sockets are this container's, whenever those sockets change.
func (w *processWatcher) pollPorts(sockets *socketTable) error {
	listeners, err := sockets.listeners()
	if err != nil || slices.Equal(listeners, w.listeners) {
		return err
	}
	w.listeners = listeners
	ports := w.ownPorts()
	// A kill closes a process's ports too. Its end is reported first, so that it is not taken to have heard its signal.
	w.pollProcesses()
	w.out.emit("ports", fields{"container": w.container, "ports": ports})
	return nil
}

func (w *processWatcher) ownPorts() []int {
	open, hiddenUsers := map[string]bool{}, map[int]bool{}
	for pid, p := range w.known {
		folder, isReadable := fmt.Sprintf("/proc/%d/fd/", pid), false
		for _, name := range namesIn(folder) {
			if target, err := os.Readlink(folder + name); err == nil {
				open[target], isReadable = true, true
			}
		}
		// The files of another user's process cannot be read, so it is taken to own that user's sockets.
		hiddenUsers[p.uid] = hiddenUsers[p.uid] || !isReadable
	}
	ports := []int{}
	for _, l := range w.listeners {
		if (open[fmt.Sprintf("socket:[%d]", l.inode)] || hiddenUsers[l.uid]) && !slices.Contains(ports, l.port) {
			ports = append(ports, l.port)
		}
	}
	return ports
}

// readProcess counts a process as ended once it has been sent SIGKILL, since the rest is the kernel's doing.
func readProcess(pid int) (p process, isAlive bool) {
	status, stat := "\n"+readProc(pid, "status"), readProc(pid, "stat")
	field := func(name string) string {
		_, rest, _ := strings.Cut(status, "\n"+name+":\t")
		return rest[:max(0, strings.IndexAny(rest, "\t\n"))]
	}
	number := func(text string) int { n, _ := strconv.Atoi(text); return n }
	mask := func(name string) uint64 { n, _ := strconv.ParseUint(field(name), 16, 64); return n }
	// These follow the program's name, which may hold any character. The first is the state.
	numbers := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	threads, isKilled := number(field("Threads")), mask("ShdPnd")&(1<<(syscall.SIGKILL-1)) != 0
	if len(numbers) < 13 || threads == 0 || (numbers[0] == "Z" && threads == 1) || isKilled {
		return p, false
	}
	return process{
		identity{field("Name"), number(field("PPid")), number(field("Uid")), mask("SigCgt"), mask("SigBlk")},
		activity{
			Wakes:      number(field("voluntary_ctxt_switches")) + number(field("nonvoluntary_ctxt_switches")),
			CPUSeconds: float64(number(numbers[11])+number(numbers[12])) / ticksPerSecond,
		},
	}, true
}

// isRunnable says whether a thread works or waits to, which on a busy node its CPU time would hardly show.
func isRunnable(pid int) bool {
	threads := namesIn(fmt.Sprintf("/proc/%d/task", pid))
	return slices.ContainsFunc(threads[:min(len(threads), maxThreads)], func(thread string) bool {
		stat := readProc(pid, "task/"+thread+"/stat")
		state := stat[strings.LastIndexByte(stat, ')')+1:]
		return strings.HasPrefix(state, " R") || strings.HasPrefix(state, " D")
	})
}

func commandOf(pid int, name string) []string {
	words := strings.FieldsFunc(readProc(pid, "cmdline"), func(r rune) bool { return r == 0 })
	if len(words) == 0 {
		return []string{name}
	}
	words = words[:min(len(words), commandWords)]
	for i, word := range words {
		words[i] = word[:min(len(word), wordBytes)]
	}
	return words
}

func signalsIn(mask uint64) []int {
	signals := []int{}
	for signal := 1; signal <= 64; signal++ {
		if mask&(1<<(signal-1)) != 0 {
			signals = append(signals, signal)
		}
	}
	return signals
}

// readProc gives nothing for a process that has just ended.
func readProc(pid int, file string) string {
	content, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + file)
	return string(content)
}

func namesIn(path string) []string {
	folder, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(0)
	return names
}
