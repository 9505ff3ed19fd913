package sidecar

import (
	"maps"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"gracekeeper/wrapper/internal/report"
)

// exitWatch logs the exit of each container whose preStop has sent a pidfd for its PID 1. The API shows all of a
// stopping pod's containers as running until the last has gone.
type exitWatch struct {
	log *hookLog

	mutex   sync.Mutex
	watched map[string]chan struct{} // by container and instance; closed once the exit has been logged
}

func newExitWatch(log *hookLog) *exitWatch {
	return &exitWatch{log: log, watched: map[string]chan struct{}{}}
}

// watch takes over a pidfd that came with a message.
func (w *exitWatch) watch(m report.Message, pid1 *os.File) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	key := m.Container + "." + m.Instance
	if w.watched[key] != nil || len(w.watched) == maxContainers {
		pid1.Close()
		return
	}
	logged := make(chan struct{})
	w.watched[key] = logged
	go func() {
		if raw, err := pid1.SyscallConn(); err == nil && raw.Read(readable) == nil {
			w.log.write(report.Message{Event: containerExited, Container: m.Container})
		}
		pid1.Close()
		w.mutex.Lock()
		delete(w.watched, key)
		w.mutex.Unlock()
		close(logged)
	}()
}

// readable polls a descriptor without waiting. A pidfd cannot be read, only polled.
func readable(fd uintptr) bool {
	const pollIn = 1
	request := struct {
		fd               int32
		events, happened int16
	}{fd: int32(fd), events: pollIn}
	var noWait syscall.Timespec
	for {
		_, _, errno := syscall.Syscall6(syscall.SYS_PPOLL,
			uintptr(unsafe.Pointer(&request)), 1, uintptr(unsafe.Pointer(&noWait)), 0, 0, 0)
		if errno != syscall.EINTR {
			return request.happened != 0
		}
	}
}

// wait returns when every container that is being watched has exited, or patience has run out.
func (w *exitWatch) wait(patience time.Duration) {
	w.mutex.Lock()
	pending := slices.Collect(maps.Values(w.watched))
	w.mutex.Unlock()
	deadline := time.After(patience)
	for _, logged := range pending {
		select {
		case <-logged:
		case <-deadline:
			return
		}
	}
}
