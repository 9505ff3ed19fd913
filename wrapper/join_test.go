package main

import (
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"gracekeeper/wrapper/internal/report"
)

const preStop = "--container web --hook preStop "

func TestASecondWrapperJoinsTheFirstRun(t *testing.T) {
	for _, sidecar := range []bool{true, false} {
		t.Run(fmt.Sprint("sidecar ", sidecar), func(t *testing.T) {
			p := newPod(t)
			if sidecar {
				p.sidecar()
			}
			first := p.hook(preStop+"--timeout none", gated)
			p.process("main")
			first.kill()
			second := p.joined(p.hook(preStop, gated))
			p.endHook(3)
			second.exits(3)
			equal(t, "runs", p.read("runs"), "run\n")

			// Only a state file keeps the outcome once the supervisor has gone.
			p.hook(preStop, gated).exits(3)
			equal(t, "the hook ran again", p.read("runs") != "run\n", !sidecar)
		})
	}
}

func TestWrappersThatStartTogetherRunTheHookOnce(t *testing.T) {
	p := newPod(t)
	p.sidecar()
	var wrappers []*child
	for range 6 {
		wrappers = append(wrappers, p.hook(preStop, gated))
	}
	p.endHook(3)
	for _, wrapper := range wrappers {
		wrapper.exits(3)
	}
	equal(t, "runs", p.read("runs"), "run\n")
}

func TestASecondWrapperKeepsTheFirstLimit(t *testing.T) {
	p := newPod(t)
	first := p.hook(preStop+soon+"--on-timeout detach", gated)
	p.process("main")
	first.kill()
	for range 2 { // the second time, the hook has been detached
		p.hook(preStop, gated).exits(124).complains("timed out after 2s and was left running")
	}
	equal(t, "runs", p.read("runs"), "run\n")
}

func TestASecondHandOverDoesNotHoldTheKubelet(t *testing.T) {
	p := newPod(t)
	p.sidecar()
	p.hook(handOver, gated).exits(0)
	p.hook(handOver, gated).exits(0)
	p.endHook(0)
	equal(t, "runs", p.read("runs"), "run\n")
}

func TestTheLimitCountsFromTheEndOfTheDelayWhichIsJoinedToo(t *testing.T) {
	p := newPod(t)
	sidecar := p.sidecar()
	start := time.Now()
	first := p.hook(preStop+soon+"--delay 2500ms", "echo first; sleep 0.1; exit 3")
	sidecar.awaitOutput("preStop will start after a delay of 2.5s")
	first.kill()
	p.hook(preStop+"--delay 1h", "exit 4").exits(3)
	equal(t, "waited for the delay", time.Since(start) >= 2500*time.Millisecond, true)
	sidecar.awaitOutput("failed with exit code 3")
	seconds := p.record().Containers[0].Hooks[0].Seconds
	equal(t, fmt.Sprint(seconds, " s is the hook's time alone"), seconds >= 0.1 && seconds < 2.5, true)
}

func TestARestartedContainerRunsItsHooksAfresh(t *testing.T) {
	p := newPod(t)
	p.sidecar()
	for _, code := range []int{3, 0, 4} {
		web := p.container("sleep", "60")
		web.await().exits(0)
		web.hook("", fmt.Sprint("exit ", code)).exits(code)
		web.hook("", "exit 9").exits(code)
		web.await().exits(code)
	}
	files, _ := os.ReadDir(p.dir)
	equal(t, "state files", strings.Count(fmt.Sprint(files), "state."), 1)
}

func TestWhereTheTerminationLogIsHiddenANewDevMarksARestart(t *testing.T) {
	p := newPod(t)
	p.sidecar()
	const twice = `mount -t tmpfs none /dev && ln -s /proc/self/fd /dev/fd && "$@" && "$@"`
	for _, want := range []string{"run\n", "run\nrun\n"} {
		p.launch(p.sealed(twice, p.wrap(preStop, "sh", "-c", "echo run >>runs; sleep 0.02")...)).exits(0)
		equal(t, "runs", p.read("runs"), want)
	}
}

// socketName runs a hook of the container, and finds the abstract name among its supervisor's sockets.
func (b box) socketName(flags string) string {
	b.Helper()
	listing := b.hook(flags, "ls -l /proc/$PPID/fd; cat /proc/net/unix").exits(0).stdout.String()
	for _, match := range regexp.MustCompile(`(\d+) (@gracekeeper\S+)`).FindAllStringSubmatch(listing, -1) {
		if strings.Contains(listing, "socket:["+match[1]+"]") {
			return match[2]
		}
	}
	b.Fatal("the supervisor has no socket")
	return ""
}

// The test stands where another container of the pod would: in the same network, but not in the container.
func TestANameHeldOutsideTheContainerNeitherStopsNorAnswersForAHook(t *testing.T) {
	p := newPod(t)
	web := p.container("sleep", "60")
	listener, err := net.Listen("unix", web.socketName(""))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Write(report.Message{Event: report.Exited, Hook: report.PostStart}.Encode())
			conn.Close()
		}
	}()
	p.sidecar()
	web.hook("--hand-over", gated).exits(0)
	p.write("code", "3", 0o644)
	web.await().exits(3)
}

func TestASupervisorHangsUpOnACallerOutsideItsContainer(t *testing.T) {
	p := newPod(t)
	web := p.container("sleep", "60")
	name := web.socketName("")
	hook := web.hook("", gated)
	eventually(t, "the hook", func() bool { return p.read("runs") != "" })
	conn, err := net.Dial("unix", name)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	conn.Write([]byte("I"))
	answer, _ := conn.Read(make([]byte, 1))
	equal(t, "bytes in answer", answer, 0)
	p.write("code", "3", 0o644)
	hook.exits(3)
}

func TestTwoPodsOfOneTemplateOnOneNetworkDoNotJoin(t *testing.T) {
	p := newPod(t)
	one, other := p.container("sleep", "60"), p.container("sleep", "61")
	one.hook("", gated)
	eventually(t, "the hook", func() bool { return p.read("runs") != "" })
	other.hook("", "exit 4").exits(4)
}
