package observe

import (
	"os"
	"os/signal"
	"syscall"
)

// witness is PID 1 in a second container of an app's image. A signal that a process discards leaves no trace, but the
// runtime sends the same one here. The witness has no preStop, so its signal also dates the beginning of the stop.
func (s shared) witness(container string) error {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals)
	s.record("witness", fields{"container": container})
	for received := range signals {
		// Go's scheduler sends itself SIGURG.
		if received != syscall.SIGURG && received != syscall.SIGCHLD {
			s.record("signal", fields{"container": container, "signal": received})
			break
		}
	}
	return awaitRelease(s.networkLock())
}
