package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// soon is a timeout that a script's first lines reach before it does, even on a busy machine.
const soon = "--timeout 2s "

func TestTheLimitEndsTheWaitAndNoSooner(t *testing.T) {
	for _, c := range []struct {
		flags, notice string
		code          int
		survives      bool
	}{
		{"--hook postStart", "postStart timed out after 2s and was killed", 124, false},
		{"--hook preStop --on-timeout kill", "preStop timed out after 2s and was killed", 124, false},
		{"--hook postStart --on-timeout detach", "postStart timed out after 2s and was left running", 0, true},
		{"--hook preStop --on-timeout detach", "preStop timed out after 2s and was left running", 124, true},
	} {
		t.Run(c.flags, func(t *testing.T) {
			p := newPod(t)
			start := time.Now()
			hook := p.hook(soon+c.flags, "echo $$ >main; echo working; exec sleep 60")
			main := p.process("main")
			hook.exits(c.code)
			equal(t, "waited for the limit", time.Since(start) >= 2*time.Second, true)
			equal(t, "stdout", hook.stdout.String(), "working\n")
			equal(t, "stderr", hook.stderr.String(), "gracekeeper-hook: "+c.notice+"\n")
			equal(t, "the hook lives", main.alive(), c.survives)
		})
	}
}

func TestKillEndsEveryProcessOfTheHook(t *testing.T) {
	p := newPod(t)
	p.write("odd) S 1 1 (name", "#!/bin/sh\necho $$ >named; sleep 60\n", 0o755)
	hook := p.hook(soon, `
		sleep 60 & echo $! >child
		setsid sh -c 'echo $$ >session; exec sleep 60' &
		(setsid sh -c 'trap "" TERM; echo $$ >daemon; exec sleep 60' >/dev/null 2>&1 &)
		setsid sh -c 'echo $$ >stopped; kill -STOP $$' &
		setsid ./odd* &
		trap '' TERM; echo $$ >main; exec sleep 60`)
	processes := map[string]process{}
	for _, name := range []string{"child", "session", "daemon", "stopped", "named", "main"} {
		processes[name] = p.process(name)
	}
	bystander := p.start("sleep", "60")
	hook.exits(124)
	for _, process := range processes {
		eventually(t, fmt.Sprint("the end of all of ", processes), process.dead)
	}
	equal(t, "a process that is not the hook's lives", bystander.running(), true)
}

func TestKillSendsOneTermFirstAndLeavesTimeToCleanUp(t *testing.T) {
	hook := newPod(t).hook(soon, `trap 'echo TERM' TERM; sleep 60 & wait; sleep 0.1; echo cleaned`)
	equal(t, "output", hook.exits(124).stdout.String(), "TERM\ncleaned\n")
}

func TestKillCatchesUpWithAHookThatKeepsForking(t *testing.T) {
	p := newPod(t)
	hook := p.hook(soon, `trap '' TERM; for i in $(seq 500); do setsid sleep 60 & echo $! >>all; sleep 0.02; done`)
	hook.exits(124)
	pids := strings.Fields(p.read("all"))
	equal(t, "it forked", len(pids) > 1, true)
	for _, pid := range pids {
		eventually(t, "the end of "+pid, func() bool {
			command, _ := os.ReadFile("/proc/" + pid + "/cmdline")
			return string(command) != "sleep\x0060\x00"
		})
	}
}

// A restarted kubelet makes the runtime kill the process that it started, and only that one.
func TestTheLimitOutlivesTheFront(t *testing.T) {
	p := newPod(t)
	hook := p.hook("--timeout 3s", `echo $PPID >supervisor; setsid sleep 60 & echo $! >session; echo $$ >main
		until [ -e orphaned ]; do sleep 0.02; done; echo still writing && echo $$ >wrote; exec sleep 60`)
	processes := []process{p.process("supervisor"), p.process("session"), p.process("main")}
	hook.cmd.Process.Kill()
	hook.wait()
	p.write("orphaned", "", 0o644)
	p.process("wrote")
	for _, process := range processes {
		eventually(t, "the limit", process.dead)
	}
}

func TestADaemonMayKeepTheHooksOutputAndOutliveTheLimit(t *testing.T) {
	p := newPod(t)
	hook := p.hook(soon, `echo $PPID >supervisor
		sh -c 'echo $$ >daemon; sleep 2.5; head -c 5000000 /dev/zero && echo x >&2 && echo $$ >wrote; exec sleep 60' &`)
	daemon, supervisor := p.process("daemon"), p.process("supervisor")
	hook.exits(0)
	p.process("wrote")
	equal(t, "the daemon lives", daemon.alive(), true)
	daemon.signal(syscall.SIGKILL)
	eventually(t, "the supervisor to go with the last writer", supervisor.dead)
}

func TestAPreStopLastsUntilItsOutputIsClosed(t *testing.T) {
	for name, redirection := range map[string]string{"both streams": "", "stdout": "2>&-", "stderr": ">&-"} {
		t.Run(name, func(t *testing.T) {
			p := newPod(t)
			p.hook("--hook preStop", "(sleep 1; echo flushed >work) "+redirection+" & exit 3").exits(3)
			equal(t, "the background job's work", p.read("work"), "flushed\n")
		})
	}
}

func TestAPreStopDoesNotWaitForAJobThatWritesElsewhere(t *testing.T) {
	p := newPod(t)
	p.hook("--hook preStop", "sleep 60 >/dev/null 2>&1 & echo $! >job").exits(0)
	equal(t, "the job lives", p.process("job").alive(), true)
}

func TestTheLimitEndsTheWaitForAPreStopsOutput(t *testing.T) {
	for action, survives := range map[string]bool{"kill": false, "detach": true} {
		t.Run(action, func(t *testing.T) {
			p := newPod(t)
			hook := p.hook(soon+"--hook preStop --on-timeout "+action, "sleep 60 & echo $! >job")
			job := p.process("job")
			hook.exits(124).complains("preStop timed out after 2s")
			equal(t, "the job lives", job.alive(), survives)
		})
	}
}

func TestADetachedHookRunsToItsEnd(t *testing.T) {
	p := newPod(t)
	sidecar := p.sidecar()
	p.hook("--timeout 100ms --on-timeout detach",
		`for i in $(seq 1500); do [ -e go ] && break; sleep 0.02; done; echo late; exit 5`).exits(0)
	p.write("go", "", 0o644)
	sidecar.awaitOutput("timed out after 100ms and was left running")
	sidecar.awaitOutput("failed with exit code 5")
	sidecar.awaitOutput(`output: "late"`)
}

func TestNothingIsLeftForTheAppsInitToReap(t *testing.T) {
	for name, c := range map[string]struct{ flags, script string }{
		"success": {"", "true"},
		"failure": {"", "exit 1"},
		"timeout": {"--timeout 200ms", "setsid sleep 60 & sleep 60"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPod(t)
			p.needs("perl")
			// A PID 1 that waits for its own child only, and then lists the processes, zombies included.
			init := `exec perl -e 'system @ARGV; print join " ", glob "/proc/[0-9]*"' "$@"`
			left := p.launch(p.sealed(init, p.wrap(c.flags, "sh", "-c", c.script)...)).exits(0)
			equal(t, "processes", left.stdout.String(), "/proc/1")
		})
	}
}

func TestAnOrphanedSupervisorExitsZero(t *testing.T) {
	p := newPod(t)
	p.needs("perl")
	init := `exec perl -e 'system @ARGV; print "$?\n" while wait > 0' "$@"`
	hook := p.wrap("--timeout 100ms --on-timeout detach", "sh", "-c", "sleep 1; exit 9")
	equal(t, "statuses that PID 1 saw", p.launch(p.sealed(init, hook...)).exits(0).stdout.String(), "0\n")
}

func TestTheSupervisorDoesNotStayForADaemonThatWritesElsewhere(t *testing.T) {
	p := newPod(t)
	hook := p.hook("", "echo $PPID >supervisor; sleep 60 >/dev/null 2>&1 & echo $! >daemon")
	daemon, supervisor := p.process("daemon"), p.process("supervisor")
	hook.exits(0)
	eventually(t, "the supervisor to exit", supervisor.dead)
	equal(t, "the daemon lives", daemon.alive(), true)
}

func TestALostSupervisorDoesNotHangTheHook(t *testing.T) {
	for name, c := range map[string]struct {
		flags    string
		signal   syscall.Signal
		code     int
		survives bool
	}{
		"killed":           {"", syscall.SIGKILL, 125, false},
		"frozen":           {soon, syscall.SIGSTOP, 125, false},
		"killed, detached": {"--on-timeout detach", syscall.SIGKILL, 0, true},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPod(t)
			script := fmt.Sprintf("echo $$ >main; echo $PPID >supervisor; kill -%d $PPID; exec sleep 60", c.signal)
			hook := p.hook(c.flags, script)
			main := p.process("main")
			p.process("supervisor")
			hook.exits(c.code).complains("postStart lost its supervisor")
			equal(t, "the hook lives", main.alive(), c.survives)
		})
	}
}

func TestTheLimitHoldsWhenNobodyReadsTheOutput(t *testing.T) {
	for flags, code := range map[string]int{"--on-timeout kill": 124, "--on-timeout detach": 0} {
		t.Run(flags, func(t *testing.T) {
			p := newPod(t)
			unread, stdout, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			defer unread.Close()
			defer stdout.Close()
			cmd := exec.Command(binary, p.wrap("--timeout 500ms "+flags, "head", "-c", "3000000", "/dev/zero")[1:]...)
			cmd.Stdout = stdout
			p.launch(cmd).exits(code)
		})
	}
}

func TestTheLimitHoldsWithoutProc(t *testing.T) {
	p := newPod(t)
	hook := p.wrap("--timeout 200ms", "sh", "-c", "sleep 60 & sleep 60")
	p.launch(p.sealed(`mount -t tmpfs none /proc && "$@"; exit $?`, hook...)).exits(124).complains("was killed")
}
