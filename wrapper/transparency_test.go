package main

import (
	"debug/elf"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// The wrapper changes the timeout and nothing else.

func TestAHookInheritsWhatItWouldWithoutTheWrapper(t *testing.T) {
	const plain = `exec "$@"`
	signals := []string{"grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"}
	for name, c := range map[string]struct {
		launcher string
		probe    []string
	}{
		"arguments":          {plain, []string{"printf", "<%s>", "", "a b", "--timeout", "--", "$(X)", "é\n\xff"}},
		"directory and user": {plain, []string{"sh", "-c", "pwd; id"}},
		"umask":              {"umask 027; " + plain, []string{"sh", "-c", "umask"}},
		"limits":             {"ulimit -Sn 200; ulimit -Sc 0; " + plain, []string{"cat", "/proc/self/limits"}},
		"no more files":      {plain, []string{"ls", "/proc/self/fd"}},
		"no fewer files":     {"exec 3</dev/null 5</dev/null; " + plain, []string{"ls", "/proc/self/fd"}},
		"blocking streams":   {plain, []string{"grep", "-h", "flags", "/proc/self/fdinfo/1", "/proc/self/fdinfo/2"}},
		"standard input":     {`echo text | "$@"`, []string{"cat"}},
		"default signals":    {plain, signals},
		"ignored signals":    {"trap '' HUP QUIT USR1 PIPE TERM; " + plain, signals},
		"blocked signals":    {`exec perl -MPOSIX -e 'sigprocmask SIG_BLOCK, POSIX::SigSet->new(SIGTERM, SIGUSR2); exec @ARGV' "$@"`, signals},
		"/dev/stdout":        {plain, []string{"sh", "-c", "echo one >/dev/stdout; echo two >/dev/stderr"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPod(t)
			if strings.Contains(c.launcher, "perl") {
				p.needs("perl")
			}
			launcher := []string{"sh", "-c", c.launcher, "sh"}
			bare := p.start(append(launcher, c.probe...)...).exits(0)
			wrapped := p.start(append(launcher, p.wrap("", c.probe...)...)...).exits(0)
			if bare.stdout.String() == "" {
				t.Fatal("the probe printed nothing")
			}
			equal(t, "stdout", wrapped.stdout.String(), bare.stdout.String())
			equal(t, "stderr", wrapped.stderr.String(), bare.stderr.String())
		})
	}
}

func TestTheEnvironmentIsPassedOnAndNotObeyed(t *testing.T) {
	for name, env := range map[string][]string{
		"empty":                  {},
		"one variable":           {"A=1"},
		"odd":                    {"Z=last first", "EMPTY=", "a.b=c=d", "LINES=1\n2", "BIG=" + strings.Repeat("x", 100_000)},
		"fatal to a Go program":  {"GOMEMLIMIT=512Mi", "GODEBUG=fips140=maybe"},
		"noisy in a Go program":  {"GODEBUG=inittrace=1,gctrace=1,schedtrace=1", "GOGC=1", "GOMEMLIMIT=1"},
		"costly in a Go program": {"GOMAXPROCS=1000", "GOGC=off", "GOTRACEBACK=crash"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPod(t)
			cmd := exec.Command(binary, p.wrap("", "cat", "/proc/self/environ")[1:]...)
			cmd.Env = env
			want := ""
			for _, variable := range env {
				want += variable + "\x00"
			}
			hook := p.launch(cmd).exits(0)
			equal(t, "environment", hook.stdout.String(), want)
			equal(t, "stderr", hook.stderr.String(), "")
		})
	}
}

func TestTheExitCodeIsTheHooksOwn(t *testing.T) {
	p := newPod(t)
	for script, want := range map[string]int{
		"true": 0, "exit 3": 3, "exit 124": 124, "exit 255": 255, "kill -TERM $$": 143, "kill -KILL $$": 137,
	} {
		for _, flags := range []string{"", "--on-timeout detach", "--hook preStop"} {
			equal(t, script+" "+flags, p.hook(flags, script).exits(want).stderr.String(), "")
		}
	}
}

func TestAProgramThatCannotRunIsAFailureThatSaysWhy(t *testing.T) {
	p := newPod(t)
	p.write("data", "", 0o644)
	p.write("no-shebang", "true\n", 0o755)
	p.start(p.wrap("", "no-such-program")...).exits(127).complains(`"no-such-program": executable file not found`)
	p.start(p.wrap("", "./missing")...).exits(127).complains("no such file")
	p.start(p.wrap("", "./data")...).exits(126).complains("permission denied")
	p.start(p.wrap("", "./no-shebang")...).exits(126).complains("exec format error")
	p.start(p.wrap("--on-timeout detach", "")...).exits(127)
}

func TestACommandLineGivenAsTheProgramIsNotRepeated(t *testing.T) {
	p := newPod(t)
	for word, want := range map[string]string{
		"mysql -psecret":    `"mysql ...": executable file not found in $PATH`,
		"PASSWORD=secret":   `"PASSWORD=...": executable file not found in $PATH`,
		"./login\nsecret\n": `"./login\n...": no such file or directory`,
	} {
		hook := p.start(p.wrap("", word)...).exits(127)
		equal(t, word, hook.stderr.String(), "gracekeeper-hook: cannot run "+want+"\n")
	}
}

func TestAProgramIsFoundOnTheContainersPath(t *testing.T) {
	p := newPod(t)
	p.write("greet", "#!/bin/sh\necho hello\n", 0o755)
	cmd := exec.Command(binary, p.wrap("", "greet")[1:]...)
	cmd.Env = []string{"PATH=/nowhere:" + p.dir}
	equal(t, "output", p.launch(cmd).exits(0).stdout.String(), "hello\n")
}

func TestOutputArrivesWholeThroughASlowReader(t *testing.T) {
	p := newPod(t)
	// More than fits in the front's own output pipe, and less than lets the hook block: it exits long before the read.
	counted := p.start(append([]string{"sh", "-c", `"$@" | (sleep 1; wc -c)`, "sh"},
		p.wrap("", "head", "-c", "180000", "/dev/zero")...)...).exits(0)
	equal(t, "bytes", strings.TrimSpace(counted.stdout.String()), "180000")
}

func TestOutputIsCutBelowWhatWouldFailTheRuntimesCall(t *testing.T) {
	hook := newPod(t).hook("", "head -c 20000000 /dev/zero && head -c 20000000 /dev/zero >&2").exits(0)
	equal(t, "stdout", len(hook.stdout.String()), 4<<20)
	equal(t, "stderr", len(hook.stderr.String()), 4<<20)
}

func TestASignalToTheWrapperReachesTheHook(t *testing.T) {
	p := newPod(t)
	hook := p.hook("", "trap 'exit 7' TERM; echo ready; sleep 60 & wait")
	hook.awaitOutput("ready")
	hook.cmd.Process.Signal(syscall.SIGTERM)
	hook.exits(7)
}

// As happens when a hook signals every process of its container, which spares the sender.
func TestASignalToBothWrapperProcessesDoesNotComeBackToTheHook(t *testing.T) {
	hook := newPod(t).hook("", `read -r _ _ _ front _ </proc/$PPID/stat; kill -TERM $PPID $front; sleep 1; echo survived`)
	equal(t, "output", hook.exits(0).stdout.String(), "survived\n")
}

// pgrep matches as pkill does, and exits 1 when nothing matches.
func TestASearchByCommandLineMissesTheWrapper(t *testing.T) {
	p := newPod(t)
	p.needs("pgrep")
	for pattern, code := range map[string]int{"nginx": 1, "postStart": 1, "shop-front": 1, "gracekeeper-hook": 0} {
		// From a file, so that the shell's own command line does not match.
		p.write("argv", strings.Join(p.wrap("--container shop-front", "pgrep", "-f", pattern), " ")+"\n", 0o644)
		p.launch(p.sealed(`read -r hook <argv; $hook; exit $?`)).exits(code)
	}
}

func TestSleepStandsInForASleepHandler(t *testing.T) {
	p := newPod(t)
	start := time.Now()
	p.start(binary, "sleep", "1").exits(0)
	equal(t, "slept a second", time.Since(start) >= time.Second, true)
	p.start(binary, "sleep", "0").exits(0)
	p.start(p.wrap("--timeout 200ms", binary, "sleep", "9223372036854775807")...).exits(124)
}

func TestTheBinaryIsStaticAndFitsTheVolume(t *testing.T) {
	file, err := elf.Open(binary)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP || segment.Type == elf.PT_DYNAMIC {
			t.Errorf("it has a %v segment", segment.Type)
		}
	}
	if info, _ := os.Stat(binary); info.Size() > 8<<20 {
		t.Errorf("%d bytes is more than half of the 16Mi volume", info.Size())
	}
}

func TestTheVersionIsThePackages(t *testing.T) {
	var manifest struct{ Version string }
	content, _ := os.ReadFile("../package.json")
	if err := json.Unmarshal(content, &manifest); err != nil {
		t.Fatal(err)
	}
	equal(t, "version", newPod(t).start(binary, "version").exits(0).stdout.String(), manifest.Version+"\n")
}
