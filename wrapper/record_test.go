package main

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

type record struct {
	Containers []struct {
		Sigterm string
		Hooks   []struct{ Seconds float64 }
	}
}

// record returns the record once it holds a container.
func (p pod) record() (parsed record) {
	p.Helper()
	eventually(p.T, "a record", func() bool {
		return json.Unmarshal([]byte(p.read("record")), &parsed) == nil && len(parsed.Containers) > 0
	})
	return parsed
}

// recordBecomes waits for a record of these containers, with T for each time.
func (p pod) recordBecomes(containers ...string) {
	p.Helper()
	want := `{"version":1,"containers":[` + strings.Join(containers, ",") + `]}`
	got := func() string {
		return regexp.MustCompile(`"seconds":[0-9.]+`).ReplaceAllString(p.read("record"), `"seconds":T`)
	}
	if poll(func() bool { return got() == want }) != nil {
		p.Fatalf("record:\n got %s\nwant %s", got(), want)
	}
}

func postStartRecord(container, outcome string) string {
	return `{"name":"` + container + `","hooks":[{"hook":"postStart","seconds":T,"outcome":` + outcome + `}]}`
}

func TestTheRecordHoldsEachOutcome(t *testing.T) {
	for name, c := range map[string]struct{ flags, script, logged, want string }{
		"success":  {"--timeout none", "echo secret", "started, no limit", `"succeeded"`},
		"failure":  {"", "echo secret; exit 3", "failed", `"failed","exitCode":3`},
		"killed":   {"--timeout 100ms", "sleep 60", "killed", `"timed-out"`},
		"detached": {"--timeout 100ms --on-timeout detach", "sleep 1", "succeeded", `"timed-out"`},
		"running":  {"--hand-over", "sleep 10", "handed over", `"running"`},
		"released": {"", binary + " release --dir . & sleep 60", "released", `"released"`},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPod(t)
			sidecar := p.sidecar()
			p.recordBecomes()
			p.hook("--container web "+c.flags, c.script).wait()
			sidecar.awaitOutput(c.logged)
			p.recordBecomes(postStartRecord("web", c.want))
		})
	}
}

func TestARestartedSidecarRecordsWhatItMissed(t *testing.T) {
	p := newPod(t)
	first := p.sidecar()
	p.hook("--container db", "true").exits(0)
	p.hook(handOver, gated).exits(0)
	first.kill()
	p.endHook(3)
	p.sidecar()
	p.recordBecomes(postStartRecord("web", `"failed","exitCode":3`), postStartRecord("db", `"succeeded"`))
}

func TestTheRecordFollowsAContainerThroughItsStopAndRestart(t *testing.T) {
	p := newPod(t)
	sidecar := p.sidecar()
	web := p.container("sleep", "60")
	web.hook("--hand-over", "sleep 60").exits(0)
	web.hook("--hook preStop", "sleep 60")
	sidecar.awaitOutput("postStart was ended by preStop")
	sidecar.awaitOutput("preStop started")
	equal(t, "an exit is logged early", strings.Contains(sidecar.stdout.String(), "has exited"), false)
	web.pid1.signal(syscall.SIGKILL)
	sidecar.awaitOutput(`container "web" has exited`)
	p.recordBecomes(`{"name":"web","hooks":[{"hook":"preStop","seconds":T,"outcome":"interrupted"},` +
		`{"hook":"postStart","seconds":T,"outcome":"interrupted"}]}`)

	p.container("sleep", "60").hook("", "true").exits(0)
	p.recordBecomes(postStartRecord("web", `"succeeded"`))
}

func TestAStoppingSidecarWaitsBrieflyForAWatchedContainer(t *testing.T) {
	for _, exits := range []bool{true, false} {
		t.Run(fmt.Sprint("it exits: ", exits), func(t *testing.T) {
			p := newPod(t)
			sidecar := p.sidecar()
			web := p.container("sleep", "60")
			web.hook("--hook preStop", "true").exits(0)
			sidecar.awaitOutput("preStop succeeded")
			sidecar.cmd.Process.Signal(syscall.SIGTERM)
			if exits {
				p.start("sleep", "0.2").wait() // longer than a sidecar with nothing to watch stays
				web.pid1.signal(syscall.SIGKILL)
			}
			equal(t, "the exit is logged", strings.Contains(sidecar.exits(0).stdout.String(), "has exited"), exits)
		})
	}
}

func TestTheRecordSaysWhetherPID1CanActOnSigterm(t *testing.T) {
	perl := func(setup string) []string {
		return []string{"perl", "-MPOSIX", "-e", setup + `; open F, ">ready"; sleep 60`}
	}
	const blockTerm = `sigprocmask SIG_BLOCK, POSIX::SigSet->new(SIGTERM)`
	const idle = ": >ready; sleep 60; echo"
	for name, c := range map[string]struct {
		pid1 []string
		want string
	}{
		"no handler": {perl(""), "unhandled"},
		"ignored":    {perl(`$SIG{TERM} = "IGNORE"`), "unhandled"},
		"caught":     {perl(`$SIG{TERM} = sub {}`), "handled"},
		"blocked":    {perl(blockTerm), "handled"},
		"inside sigwait, as tini is": {perl(fmt.Sprintf(`%s; open F, ">ready"; $set = pack "Q", 1 << 14; syscall %d, $set, 0, 0, 8`,
			blockTerm, syscall.SYS_RT_SIGTIMEDWAIT)), "handled"},
		"the image may stop with SIGQUIT": {perl(`$SIG{QUIT} = sub {}`), ""},
		"the image may stop with SIGINT":  {perl(`$SIG{INT} = sub {}`), ""},
		"Node, whose mask says nothing":   {[]string{"node", "-e", `fs.writeFileSync("ready", ""); setTimeout(() => {}, 60000)`}, ""},
		"a shell with no trap":            {[]string{"sh", "-c", idle}, "unhandled"},
		"a shell that traps SIGINT":       {[]string{"sh", "-c", "trap exit INT; " + idle}, ""},
		"a shell that traps SIGTERM":      {[]string{"sh", "-c", "trap exit TERM; " + idle}, "handled"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPod(t)
			p.needs(c.pid1[0])
			sidecar := p.sidecar()
			web := p.container(c.pid1...)
			web.exec("sh", "-c", "until [ -e ready ] && [ $(cat /proc/1/wchan) != 0 ]; do sleep 0.02; done").exits(0)
			web.hook("--hook preStop", "true").exits(0)
			sidecar.awaitOutput("preStop succeeded")
			equal(t, "sigterm", p.record().Containers[0].Sigterm, c.want)
		})
	}
}

// With shareProcessNamespace or hostPID, a container has mounts of its own and another's PID 1.
func TestAnotherContainersPID1IsNotJudged(t *testing.T) {
	p := newPod(t)
	p.sidecar()
	p.container("sleep", "60").exec(append([]string{"unshare", "--mount"}, p.wrap(preStop, "true")...)...).exits(0)
	p.recordBecomes(`{"name":"web","hooks":[{"hook":"preStop","seconds":T,"outcome":"succeeded"}]}`)
}
