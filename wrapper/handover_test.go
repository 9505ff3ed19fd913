package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

const handOver = "--container web --hand-over "

// gated is a hook that counts its runs, and ends with the exit code that the test writes to the file "code".
const gated = `echo run >>runs; echo $PPID >supervisor; echo $$ >main
	for i in $(seq 3000); do [ -s code ] && exit $(cat code); sleep 0.02; done`

// endHook lets a gated hook end, and waits for its supervisor to go.
func (p pod) endHook(code int) {
	p.Helper()
	supervisor := p.process("supervisor")
	p.write("code", fmt.Sprint(code), 0o644)
	eventually(p.T, "the supervisor to exit", supervisor.dead)
}

// joined returns once a wrapper has opened a gated hook's state file or socket, and both sides have come to rest.
func (p pod) joined(wrapper *child) *child {
	p.Helper()
	pid, supervisor := wrapper.cmd.Process.Pid, p.process("supervisor")
	eventually(p.T, "a wrapper to join", func() bool {
		descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
		opened := slices.ContainsFunc(descriptors, func(descriptor string) bool {
			file, _ := os.Readlink(descriptor)
			return strings.Contains(file, "/state.") || strings.HasPrefix(file, "socket:")
		})
		return opened && asleep(pid) && asleep(supervisor.pid)
	})
	return wrapper
}

func asleep(pid int) bool {
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	return !slices.ContainsFunc(threads, func(thread os.DirEntry) bool {
		id, _ := strconv.Atoi(thread.Name())
		return stat(id, statState) != "S"
	})
}

func TestAwaitGivesTheOutcomeOfAHandedOverHookEveryTime(t *testing.T) {
	for _, code := range []int{0, 3} {
		for _, fate := range []string{"lives", "dies", "restarts", "freezes"} {
			t.Run(fmt.Sprintf("the hook exits %d and the sidecar %s", code, fate), func(t *testing.T) {
				p := newPod(t)
				sidecar := p.sidecar()
				p.hook(handOver, gated).exits(0)
				switch fate {
				case "dies":
					sidecar.kill()
				case "restarts":
					sidecar.kill()
					p.sidecar()
				case "freezes":
					sidecar.cmd.Process.Signal(syscall.SIGSTOP)
				}
				p.joined(p.await("web")).kill() // as a restart of the kubelet does
				probe := p.joined(p.await("web"))
				p.endHook(code)
				probe.exits(code)
				p.await("web").exits(code)
				p.await("db").exits(0)
				equal(t, "runs", p.read("runs"), "run\n")
			})
		}
	}
}

func TestAFailureWaitsForAProbeThatComesLate(t *testing.T) {
	p := newPod(t)
	sidecar := p.sidecar()
	p.hook(handOver, "echo secret; echo secret >&2; "+gated).exits(0)
	sidecar.awaitOutput("postStart was handed over to the startup probe")
	sidecar.kill()
	p.endHook(3)
	probe := p.await("web").exits(3)
	equal(t, "what the Event says", probe.stdout.String()+probe.stderr.String(),
		"gracekeeper-hook: postStart failed with exit code 3\n")
}

func TestAwaitExitsAsABlockingRunWould(t *testing.T) {
	for name, c := range map[string]struct {
		flags  string
		then   func(pod)
		code   int
		notice string
	}{
		"killed at the limit": {soon, func(pod) {}, 124, "timed out after 2s and was killed"},
		"detached":            {soon + "--on-timeout detach", func(pod) {}, 0, "timed out after 2s and was left running"},
		"released":            {"--timeout none", func(p pod) { p.release().exits(0) }, 0, "was released"},
		"ended by preStop": {"--on-timeout detach", func(p pod) { p.hook("--container web --hook preStop", "true").exits(0) },
			143, "the container is stopping"},
		"supervisor killed": {"", func(p pod) { p.process("supervisor").signal(syscall.SIGKILL) }, 125, "lost its supervisor"},
		"supervisor frozen": {soon, func(p pod) { p.process("supervisor").signal(syscall.SIGSTOP) }, 125, "lost its supervisor"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPod(t)
			p.sidecar()
			p.hook(handOver+c.flags, gated).exits(0)
			p.process("main")
			c.then(p)
			p.await("web").exits(c.code).complains(c.notice)
		})
	}
}

func TestAHookThatEndsAtOnceGivesItsOwnResult(t *testing.T) {
	p := newPod(t)
	p.sidecar()
	p.start(p.wrap(handOver, "no-such-program")...).exits(127).complains("not found")
	p.await("web").exits(127)
}

// No sidecar is also what a container sees in a sandbox that does not share the volume's socket.
func TestWithNoSidecarTheHookBlocks(t *testing.T) {
	p := newPod(t)
	p.hook(handOver, "sleep 1.2; exit 3").exits(3)
	p.await("web").exits(0)
}

func TestAHookIsHandedOverOnceASidecarArrives(t *testing.T) {
	p := newPod(t)
	hook := p.hook(handOver, "sleep 1; "+gated)
	p.process("main")
	equal(t, "the hook blocks", hook.running(), true)
	p.sidecar()
	hook.exits(0)
	p.endHook(3)
	p.await("web").exits(3)
}

func TestAProbeJoinsABlockingHookWhoseFrontWasKilled(t *testing.T) {
	p := newPod(t)
	hook := p.hook(handOver, gated)
	p.process("main")
	hook.kill()
	probe := p.joined(p.await("web"))
	p.endHook(3)
	probe.exits(3)
}

func TestAVolumeThatCannotKeepAFailureDoesNotLoseIt(t *testing.T) {
	const prelude = `mkdir v; mount -t tmpfs -o size=64k none v; : >v/gracekeeper-hook; wrapper=$1
		"$1" sidecar --dir v >log & until grep -qs waiting log; do sleep 0.02; done
		fill() { cat /dev/zero >v/filler 2>/dev/null; }
		run() { "$wrapper" run --dir $1 --hook postStart --timeout 60 --container web --hand-over -- sh -c "$2"; echo $?; }
		`
	for name, c := range map[string]struct{ script, want string }{
		"full before the hook": {`fill; run v 'sleep 1.2; exit 3'`, "3\n"},
		"full after hand-over": {`run v 'until [ -e go ]; do sleep 0.02; done; exit 3'; fill; : >go
			"$1" await --dir v --container web; echo $?`, "0\n3\n"},
		"only the socket is shared": {`mkdir w; ln -s ../v/sidecar.sock w; run w 'sleep 1.2; exit 3'`, "3\n"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPod(t)
			equal(t, "exit codes", p.launch(p.sealed(prelude+c.script, binary)).exits(0).stdout.String(), c.want)
		})
	}
}

func TestAProbeOutlastsASignalToEveryProcess(t *testing.T) {
	p := newPod(t)
	p.sidecar()
	p.hook(handOver, gated).exits(0)
	probe := p.joined(p.await("web"))
	probe.cmd.Process.Signal(syscall.SIGHUP)
	p.endHook(0)
	probe.exits(0)
}

func TestPreStopFirstEndsItsContainersPostStart(t *testing.T) {
	p := newPod(t)
	web := p.hook("--container web", "trap '' TERM; echo $$ >web; exec sleep 60")
	db := p.hook("--container db", "echo $$ >db; exec sleep 60")
	p.process("web")
	p.process("db")
	p.hook("--container web --hook preStop", "! kill -0 $(cat web)").exits(0)
	web.exits(143)
	equal(t, "another container's postStart runs", db.running(), true)
}

func TestPreStopLeavesADetachedPostStartRunning(t *testing.T) {
	p := newPod(t)
	p.hook("--container web --timeout 100ms --on-timeout detach", gated).exits(0)
	p.process("main")
	p.hook("--container web --hook preStop", "kill -0 $(cat main)").exits(0)
}

func TestReleaseAllFailsRunningAndLaterPostStarts(t *testing.T) {
	const standing = "every unfinished postStart of this pod now fails, so the pod stops without turning Ready\n"
	p := newPod(t)
	sidecar := p.sidecar()
	web, webProcess := p.hung(sidecar, "web", "postStart")
	// The hook may find the order by itself before the sidecar passes it on, and is then not listed.
	receipt := p.release("--all").exits(0).stdout.String()
	equal(t, "receipt", strings.TrimPrefix(receipt, "released the postStart of container \"web\"\n"), standing)
	web.exits(143)
	equal(t, "the hook lives", webProcess.alive(), false)
	p.recordBecomes(postStartRecord("web", `"interrupted","podStopping":true`))

	p.hook("--container db --hand-over --on-timeout detach", "echo run >runs").exits(143)
	p.await("db").exits(143)
	equal(t, "runs", p.read("runs"), "")
	p.hook("--container db --hook preStop", "exit 4").exits(4)
	equal(t, "receipt with none running", p.release("--all").exits(0).stdout.String(), standing)
}

func TestReleaseAllReachesAHookThatTheSidecarDoesNot(t *testing.T) {
	p := newPod(t)
	hook := p.hook("", gated)
	p.process("main")
	p.release("--all").exits(0)
	hook.exits(143)
}
