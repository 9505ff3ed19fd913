package container

import (
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"gracekeeper/wrapper/internal/report"
)

// OpenPID1 returns a pidfd that becomes readable when the container exits. It returns nil if PID 1 is not the
// container's own, as with shareProcessNamespace or hostPID, or if the kernel is older than 5.3.
func OpenPID1() *os.File {
	const sysPidfdOpen = 434
	if !Holds(1) {
		return nil
	}
	fd, _, errno := syscall.Syscall(sysPidfdOpen, 1, 0, 0)
	if errno != 0 {
		return nil
	}
	return os.NewFile(fd, "pidfd")
}

// signalSet is a mask of /proc/PID/status.
type signalSet uint64

func setOf(signals ...syscall.Signal) (set signalSet) {
	for _, signal := range signals {
		set |= 1 << (signal - 1)
	}
	return set
}

// neverStopSignals are those that programs catch for their own ends and no image stops with. libc keeps 32 and 33.
var neverStopSignals = setOf(syscall.SIGCHLD, syscall.SIGPIPE, syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGFPE,
	syscall.SIGILL, 32, 33)

// Sigterm says whether the container's PID 1 can act on SIGTERM at this moment. The kernel discards a signal for PID 1
// unless it is caught, blocked or waited for. Any doubt gives no answer, because "unhandled" is shown as a fault.
func Sigterm() report.Sigterm {
	if !Holds(1) {
		return ""
	}
	masks, known := readMasks(readPID1("status"))
	if !known || masks.areNodes() {
		return ""
	}
	heeded := masks.caught | masks.blocked
	// While a process is inside sigwait, as tini and dumb-init are, its masks lack the signals that it waits for.
	waitingIn := readPID1("wchan")
	if heeded&setOf(syscall.SIGTERM) != 0 || strings.Contains(waitingIn, "sigtimedwait") {
		return report.Handled
	}
	if waitingIn == "" || waitingIn == "0" {
		return "" // it is running or is another user's, so sigwait cannot be ruled out
	}

	// The image's STOPSIGNAL, which cannot be seen from here, may be any other signal that the process heeds.
	others := heeded &^ neverStopSignals
	if isShellWithoutTraps(strings.Split(readPID1("cmdline"), "\x00")) {
		others &^= setOf(syscall.SIGINT) // every shell catches it, and passes it on to nobody
	}
	if others != 0 {
		return ""
	}
	return report.Unhandled
}

func readPID1(file string) string {
	content, _ := os.ReadFile("/proc/1/" + file)
	return string(content)
}

type signalMasks struct{ caught, blocked, ignored signalSet }

func readMasks(status string) (masks signalMasks, known bool) {
	for field, set := range map[string]*signalSet{"SigCgt": &masks.caught, "SigBlk": &masks.blocked, "SigIgn": &masks.ignored} {
		_, rest, _ := strings.Cut(status, "\n"+field+":\t")
		digits, _, _ := strings.Cut(rest, "\n")
		mask, err := strconv.ParseUint(digits, 16, 64)
		if err != nil {
			return masks, false
		}
		*set = signalSet(mask)
	}
	return masks, true
}

// areNodes recognises Node.js, whatever its program is called, by the signals that it sets up for itself. Node catches
// SIGTERM even when the app has no handler, only to raise it again, which PID 1 survives. So its mask says nothing.
func (m signalMasks) areNodes() bool {
	ignored := setOf(syscall.SIGPIPE, syscall.SIGXFSZ)
	return m.ignored&ignored == ignored && m.caught&setOf(syscall.SIGUSR1, syscall.SIGSEGV) != 0
}

// isShellWithoutTraps recognises `sh -c SCRIPT` where the script sets no trap and reads in no other code.
func isShellWithoutTraps(argv []string) bool {
	if len(argv) < 3 || !slices.Contains([]string{"sh", "ash", "dash", "bash"}, path.Base(argv[0])) || argv[1] != "-c" {
		return false
	}
	words := strings.FieldsFunc(argv[2], func(r rune) bool { return strings.ContainsRune(" \t\n;&|(){}'\"\\", r) })
	return !slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains([]string{"trap", "eval", "source", "."}, word)
	})
}
