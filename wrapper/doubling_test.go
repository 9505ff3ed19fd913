package main

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"gracekeeper/wrapper/internal/volume"
)

// doubling installs as injection would for a container named web whose postStart has the default timeout.
func (p pod) doubling() {
	p.start("env", "GRACEKEEPER_DOUBLE_TIMEOUT=db,web", binary, "install", "--dir", p.dir).exits(0)
	p.Cleanup(func() {
		counts, _ := filepath.Glob("/dev/shm/.gracekeeper-" + volume.Dir(p.dir).DoublingID("web") + "-*")
		for _, count := range counts {
			os.Remove(count)
		}
	})
}

func TestTheDefaultTimeoutDoublesThreeTimesWithNoSidecar(t *testing.T) {
	p := newPod(t)
	p.doubling()
	for _, notice := range []string{
		"after 50ms and was killed; its next start gets 100ms\n",
		"after 100ms and was killed; its next start gets 200ms\n",
		"after 200ms and was killed; its next start gets 400ms\n",
		"after 400ms and was killed\n",
		"after 400ms and was killed\n",
	} {
		web := p.container("sleep", "60")
		web.hook("--timeout 50ms", "sleep 60").exits(124).complains(notice)
		web.pid1.signal(syscall.SIGKILL)
		p.doubling() // as a restarted sidecar does
	}
}

func TestADoublingIsToldInTheLogTheProbeAndTheRecord(t *testing.T) {
	p := newPod(t)
	p.doubling()
	sidecar := p.sidecar()
	web := p.container("sleep", "60")
	web.hook("--timeout 1s --hand-over", "sleep 60").wait()
	web.await().exits(124).complains("its next start gets 2s")
	sidecar.awaitOutput("timed out after 1s and was killed; its next start gets 2s\n")
	p.recordBecomes(postStartRecord("web", `"timed-out","kills":1`))

	p.container("sleep", "60").hook("--timeout 1s", "true").exits(0)
	sidecar.awaitOutput("started, limit 2s")
	p.recordBecomes(postStartRecord("web", `"succeeded","kills":1`))
}

func TestOnlyAKillAtTheDefaultTimeoutDoublesIt(t *testing.T) {
	p := newPod(t)
	p.doubling()
	p.hook("--container web", "exit 124").exits(124)
	p.hook("--container web --hook preStop --timeout 50ms", "sleep 60").exits(124).complains("after 50ms and was killed\n")
	for range 2 {
		p.hook("--container annotated --timeout 50ms", "sleep 60").exits(124).complains("after 50ms and was killed\n")
	}
	p.hook("--container web --timeout 50ms", "sleep 60").exits(124).complains("after 50ms and")
}
