package main

import (
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

const hang = "echo $$ >$0; exec sleep 60"

// hung starts a hook that hangs, and waits until the sidecar knows of it.
func (p pod) hung(sidecar *child, container, hook string) (*child, process) {
	p.Helper()
	front := p.start(p.wrap("--container "+container+" --hook "+hook, "sh", "-c", hang, container+hook)...)
	sidecar.awaitOutput(`"` + container + `" reports: ` + hook + " started")
	return front, p.process(container + hook)
}

func TestWhatTheSidecarLogs(t *testing.T) {
	for name, c := range map[string]struct {
		flags, script string
		want          []string
	}{
		"success hides the output": {"", "echo secret", []string{"succeeded after T"}},
		"failure shows it": {"", `echo one; printf 'two\r\nthree'; exit 3`,
			[]string{"failed with exit code 3 after T", `output: "one"`, `output: "two"`, `output: "three"`}},
		"a timeout shows it": {soon, "echo waiting >&2; sleep 60",
			[]string{"timed out after T and was killed", `output: "waiting"`}},
		"none never does": {"--output none", "echo secret; exit 1", []string{"failed with exit code 1 after T"}},
		"all always does, once": {"--output all", "echo one; printf two; exit 1",
			[]string{`output: "one"`, `output: "two"`, "failed with exit code 1 after T"}},
		"output stays text": {"", `printf '\033[2J"\342\200\256\377é'; exit 1`,
			[]string{"failed with exit code 1 after T", `output: "\x1b[2J\"\u202e?é"`}},
		"a slow hook has a heartbeat": {"", `until grep -q still log; do sleep 0.1; done`,
			[]string{"still running after T, limit T", "succeeded after T"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPod(t)
			p.start("sh", "-c", `exec "$0" sidecar --dir . >log`, binary)
			eventually(t, "the sidecar", func() bool { return p.read("log") != "" })
			p.hook("--container web "+c.flags, c.script).wait()

			want := "gracekeeper-hook " + version + ": waiting for hooks to report\n"
			for _, line := range append([]string{"started, limit T"}, c.want...) {
				want += `container "web" reports: postStart ` + line + "\n"
			}
			log := func() string {
				return regexp.MustCompile(`(after|limit) [0-9.ms]+`).ReplaceAllString(p.read("log"), "$1 T")
			}
			poll(func() bool { return len(log()) >= len(want) })
			equal(t, "log", log(), want)
		})
	}
}

func TestAFloodEndsWithItsOutcomeAndLastLines(t *testing.T) {
	for _, output := range []string{"tail", "all"} {
		t.Run(output, func(t *testing.T) {
			p := newPod(t)
			sidecar := p.sidecar()
			// After the pause the last line is within the limit again, which must not hide the loss of those before it.
			p.hook("--output "+output, `seq 1000000; sleep 0.3; head -c 2000 /dev/zero | tr '\0' x; echo end; exit 1`).exits(1)
			sidecar.awaitOutput("failed with exit code 1")
			sidecar.awaitOutput(`output: "1000000"`)
			sidecar.awaitOutput(`xend"`)
			log := sidecar.stdout.String()
			equal(t, "the log is short", strings.Count(log, "\n") < 1000, true)
			equal(t, "it admits to a gap", strings.Contains(log, "earlier lines dropped"), output == "all")
		})
	}
}

func TestAHookDoesNotWaitForASidecarThatIsFrozen(t *testing.T) {
	p := newPod(t)
	p.sidecar().cmd.Process.Signal(syscall.SIGSTOP)
	p.hook("--output all", `head -c 200000 /dev/zero | fold -b -w 500`).exits(0)
	p.hook("--output all --timeout 300ms", `head -c 200000 /dev/zero | fold -b -w 500; sleep 60`).exits(124)
}

func TestTheSidecarOutlastsAnErrorAndRecovers(t *testing.T) {
	p := newPod(t)
	sidecar := p.start(binary, "sidecar", "--dir", p.path("later"))
	sidecar.awaitOutput("cannot report; retrying")
	os.Mkdir(p.path("later"), 0o755)
	sidecar.awaitOutput("waiting for hooks")
	sidecar.cmd.Process.Signal(syscall.SIGTERM)
	sidecar.exits(0)
}

func TestTheSidecarOutlastsItsLog(t *testing.T) {
	p := newPod(t)
	reader, log, _ := os.Pipe()
	reader.Close()
	defer log.Close()
	cmd := exec.Command(binary, "sidecar", "--dir", p.dir)
	cmd.Stdout = log
	p.launch(cmd)
	hook := p.start(p.wrap("", "sh", "-c", hang, "main")...)
	p.process("main")
	eventually(t, "a release to work", func() bool { return p.release().wait() == 0 })
	hook.exits(0)
}

func TestARestartedSidecarFindsTheRunningHook(t *testing.T) {
	p := newPod(t)
	first := p.sidecar()
	hook, _ := p.hung(first, "web", "postStart")
	first.cmd.Process.Kill()
	first.wait()
	p.sidecar().awaitOutput(`"web" reports: postStart still running`)
	p.release().exits(0)
	hook.exits(0)
}

func TestAHookThatDiesWithItsContainerIsLogged(t *testing.T) {
	p := newPod(t)
	sidecar := p.sidecar()
	p.hook("--hook preStop", "kill -KILL $PPID").wait()
	sidecar.awaitOutput("a container reports: preStop went silent")
}

func TestReleaseEndsPostStartAsASuccess(t *testing.T) {
	p := newPod(t)
	sidecar := p.sidecar()
	p.release().exits(1).complains("no postStart is running\n")
	web, webProcess := p.hung(sidecar, "web", "postStart")
	db, _ := p.hung(sidecar, "db", "postStart")
	stopping, _ := p.hung(sidecar, "old", "preStop")

	p.release("--container", "old").exits(1).complains(`no postStart is running in container "old"`)
	equal(t, "receipt", p.release("--container", "web").exits(0).stdout.String(),
		"released the postStart of container \"web\"\n")
	equal(t, "the hook lives", webProcess.alive(), false)
	web.exits(0).complains("postStart was released")
	sidecar.awaitOutput(`container "web" reports: postStart was released after`)
	equal(t, "another container's postStart runs", db.running(), true)

	equal(t, "receipt", p.release().exits(0).stdout.String(), "released the postStart of container \"db\"\n")
	db.exits(0)
	equal(t, "preStop runs", stopping.running(), true)
	tickets, _ := os.ReadDir(p.dir)
	for _, file := range tickets {
		equal(t, file.Name()+" is a ticket", strings.HasPrefix(file.Name(), "release"), false)
	}
}

func TestReleaseSaysWhyItCannot(t *testing.T) {
	p := newPod(t)
	p.release().exits(1).complains("the sidecar does not answer")
	hook, _ := p.hung(p.sidecar(), "web", "postStart")
	readOnly := `mount --bind "$1" "$1" && mount -o remount,ro,bind "$1" && "$2" release --dir "$1"`
	p.launch(p.sealed(readOnly, p.dir, binary)).exits(1).complains("only in the gracekeeper container")
	equal(t, "the hook runs", hook.running(), true)
}

func TestIdleConnectionsCannotLockAHookOut(t *testing.T) {
	p := newPod(t)
	sidecar := p.sidecar()
	for range 300 {
		var conn net.Conn
		eventually(t, "a connection", func() bool {
			conn, _ = net.Dial("unix", p.path("sidecar.sock"))
			return conn != nil
		})
		defer conn.Close()
	}
	hook, _ := p.hung(sidecar, "web", "postStart")
	p.release().exits(0)
	hook.exits(0)
}

func TestInstall(t *testing.T) {
	p := newPod(t)
	p.write("gracekeeper-hook.partial", "left by a copy that was killed", 0o600)
	var installs []*child
	for range 4 {
		installs = append(installs, p.start("sh", "-c", `umask 077; exec "$0" install --dir .`, binary))
	}
	for _, install := range installs {
		install.exits(0)
	}
	original, _ := os.ReadFile(binary)
	equal(t, "the copy is whole", p.read("gracekeeper-hook") == string(original), true)
	info, _ := os.Stat(p.path("gracekeeper-hook"))
	equal(t, "mode", info.Mode(), 0o755)
	files, _ := os.ReadDir(p.dir)
	equal(t, "files", len(files), 1)
	p.start(binary, "install", "--dir", p.path("missing")).exits(1).complains("cannot install the wrapper")
}

func TestInstallReplacesACopyThatDiffers(t *testing.T) {
	p := newPod(t)
	original, _ := os.ReadFile(binary)
	for content, mode := range map[string]os.FileMode{strings.Repeat("x", len(original)): 0o755, string(original): 0o600} {
		os.Remove(p.path("gracekeeper-hook"))
		p.write("gracekeeper-hook", content, mode)
		p.start(binary, "install", "--dir", p.dir).exits(0)
		equal(t, "the copy is ours", p.read("gracekeeper-hook") == string(original), true)
		info, _ := os.Stat(p.path("gracekeeper-hook"))
		equal(t, "mode", info.Mode(), 0o755)
	}
}

func TestSidecarInstallsWithoutItsPostStart(t *testing.T) {
	p := newPod(t)
	p.start(binary, "sidecar", "--dir", p.dir)
	original, _ := os.ReadFile(binary)
	eventually(t, "a whole copy", func() bool { return p.read("gracekeeper-hook") == string(original) })
}

func TestInstallNeedsNoRoomForASecondCopy(t *testing.T) {
	p := newPod(t)
	const twice = `mount -t tmpfs -o size=$1 none "$2" && "$3" install --dir "$2" && "$3" install --dir "$2"; c=$?; ls "$2"; exit $c`
	equal(t, "files", p.launch(p.sealed(twice, "8m", p.dir, binary)).exits(0).stdout.String(), "gracekeeper-hook\n")
	full := p.launch(p.sealed(twice, "1m", p.dir, binary)).exits(1).complains("no space left")
	equal(t, "files after a failed copy", full.stdout.String(), "")
}
