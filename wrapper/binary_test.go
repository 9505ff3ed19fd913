package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Most tests run the real binary, linked as it is shipped. Their hooks are scripts for sh, in a scratch directory.
var binary string

// patience caps every wait. It is generous because the machine may be busy; bench/injection.js has the real times.
const patience = 30 * time.Second

func TestMain(m *testing.M) {
	if strings.Contains(strings.Join(os.Args, " "), "-test.fuzzworker") {
		os.Exit(m.Run())
	}
	if !strings.Contains(strings.Join(os.Args, " "), "-test.fuzz") {
		flag.Set("test.parallel", "8") // the tests mostly wait, so the number of cores is too low a default
	}
	dir, err := os.MkdirTemp("", "wrapper-")
	if err != nil {
		panic(err)
	}
	os.Chmod(dir, 0o755)
	binary = filepath.Join(dir, "gracekeeper-hook")
	output, err := exec.Command("sh", "build.sh", binary).CombinedOutput()
	code := 1
	if err == nil {
		code = m.Run()
	} else {
		fmt.Printf("build.sh: %v\n%s", err, output)
	}
	os.RemoveAll(dir)
	os.Exit(code)
}

// pod is a scratch directory that is both the shared volume and the hooks' working directory.
type pod struct {
	*testing.T
	dir string
}

func newPod(t *testing.T) pod {
	t.Parallel()
	// Not t.TempDir, whose long names do not fit in a socket's address.
	dir, err := os.MkdirTemp("", "pod-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return pod{t, dir}
}

// wrap returns the argv that runs command under the wrapper. flags override a postStart with a timeout out of reach.
func (p pod) wrap(flags string, command ...string) []string {
	argv := []string{binary, "run", "--dir", p.dir, "--hook", "postStart", "--timeout", "60s"}
	return append(append(append(argv, strings.Fields(flags)...), "--"), command...)
}

func (p pod) hook(flags, script string) *child { return p.start(p.wrap(flags, "sh", "-c", script)...) }

// sidecar starts one with these settings, each a variable without its prefix.
func (p pod) sidecar(settings ...string) *child {
	p.write("record", "", 0o644) // the kubelet gives each start of a container an empty termination log
	cmd := exec.Command(binary, "sidecar", "--dir", p.dir, "--record", "record")
	for _, setting := range settings {
		cmd.Env = append(cmd.Env, "GRACEKEEPER_"+setting)
	}
	sidecar := p.launch(cmd)
	sidecar.awaitOutput("waiting for hooks")
	return sidecar
}

func (p pod) release(flags ...string) *child {
	return p.start(append([]string{binary, "release", "--dir", p.dir}, flags...)...)
}

func (p pod) await(container string) *child {
	return p.start(binary, "await", "--dir", p.dir, "--container", container)
}

func (p pod) start(argv ...string) *child { return p.launch(exec.Command(argv[0], argv[1:]...)) }

// launch runs a command as a container runtime runs a hook: it has ended once it has exited and its pipes have closed.
func (p pod) launch(cmd *exec.Cmd) *child {
	p.Helper()
	c := &child{t: p.T, cmd: cmd, ended: make(chan struct{})}
	cmd.Dir, cmd.Stderr = p.dir, &c.stderr
	if cmd.Stdout == nil {
		cmd.Stdout = &c.stdout
	}
	if err := cmd.Start(); err != nil {
		p.Fatal(err)
	}
	go func() {
		cmd.Wait()
		close(c.ended)
	}()
	p.Cleanup(func() { cmd.Process.Kill() })
	return c
}

func (p pod) path(name string) string { return filepath.Join(p.dir, name) }

func (p pod) write(name, content string, mode os.FileMode) {
	p.Helper()
	if err := os.WriteFile(p.path(name), []byte(content), mode); err != nil {
		p.Fatal(err)
	}
}

func (p pod) read(name string) string {
	content, _ := os.ReadFile(p.path(name))
	return string(content)
}

// process waits for a hook to write a process id to a file. The process is killed when the test ends.
func (p pod) process(name string) process {
	p.Helper()
	eventually(p.T, "the file "+name, func() bool { return strings.HasSuffix(p.read(name), "\n") })
	pid, err := strconv.Atoi(strings.TrimSpace(p.read(name)))
	if err != nil {
		p.Fatal(err)
	}
	found := process{pid, stat(pid, statStartTime)}
	p.Cleanup(func() { found.signal(syscall.SIGKILL) })
	return found
}

// process is told from a later one with the same id by its start time.
type process struct {
	pid     int
	started string
}

const statState, statStartTime = 0, 19 // counted from after the name

func stat(pid, field int) string {
	content, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return ""
	}
	return strings.Fields(string(content[bytes.LastIndexByte(content, ')')+1:]))[field]
}

func (p process) exists() bool { return p.started != "" && stat(p.pid, statStartTime) == p.started }
func (p process) alive() bool  { return p.exists() && stat(p.pid, statState) != "Z" }
func (p process) dead() bool   { return !p.alive() }

func (p process) signal(signal syscall.Signal) {
	if p.alive() {
		syscall.Kill(p.pid, signal)
	}
}

type child struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr transcript
	ended          chan struct{}
}

func (c *child) running() bool {
	select {
	case <-c.ended:
		return false
	default:
		return true
	}
}

func (c *child) wait() int {
	c.t.Helper()
	eventually(c.t, "the end of "+c.cmd.String(), func() bool { return !c.running() })
	return c.cmd.ProcessState.ExitCode()
}

func (c *child) kill() {
	c.t.Helper()
	c.cmd.Process.Kill()
	c.wait()
}

func (c *child) exits(want int) *child {
	c.t.Helper()
	if code := c.wait(); code != want {
		c.t.Fatalf("exit code %d, want %d; stderr: %.2000s", code, want, c.stderr.String())
	}
	return c
}

func (c *child) complains(want string) *child {
	c.t.Helper()
	if got := c.stderr.String(); !strings.Contains(got, want) {
		c.t.Errorf("stderr %.2000q lacks %q", got, want)
	}
	return c
}

func (c *child) awaitOutput(want string) {
	c.t.Helper()
	if err := poll(func() bool { return strings.Contains(c.stdout.String(), want) }); err != nil {
		c.t.Fatalf("%v for %q in:\n%.4000s", err, want, c.stdout.String())
	}
}

type transcript struct {
	mutex  sync.Mutex
	buffer bytes.Buffer
}

func (t *transcript) Write(chunk []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.buffer.Write(chunk)
}

func (t *transcript) String() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.buffer.String()
}

func poll(condition func() bool) error {
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			return errors.New("waited in vain")
		}
	}
	return nil
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	if err := poll(condition); err != nil {
		t.Fatalf("%v for %s", err, what)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

// sealed prepares a command in PID and mount namespaces of its own, where it is PID 1 as an app would be.
func (p pod) sealed(script string, args ...string) *exec.Cmd {
	p.Helper()
	unshare := []string{"--pid", "--mount-proc", "--fork", "--kill-child"}
	if os.Getuid() != 0 {
		unshare = append(unshare, "--map-root-user")
	}
	if err := exec.Command("unshare", append(unshare, "true")...).Run(); err != nil {
		p.unavailable("needs unshare, and the right to make namespaces")
	}
	guarded := "[ $$ = 1 ] || exit 99; " + script
	return exec.Command("unshare", append(append(unshare, "sh", "-c", guarded, "sh"), args...)...)
}

// box stands in for a container: a PID 1 in namespaces of its own, with a termination log as the kubelet mounts one.
type box struct {
	pod
	pid1 process
}

// container starts a command as the PID 1 of a container named web, and waits until it sleeps.
func (p pod) container(argv ...string) box {
	p.Helper()
	p.needs("nsenter")
	log := fmt.Sprintf("pods/uid/containers/web/%08x", rand.Uint32())
	os.MkdirAll(p.path(filepath.Dir(log)), 0o755)
	p.write(log, "", 0o644)
	unshare := p.launch(p.sealed(`mount --bind "$1" "$1" && shift && exec "$@"`, append([]string{log}, argv...)...)).cmd.Process.Pid
	var pid int
	eventually(p.T, "PID 1", func() bool {
		children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", unshare))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(children)))
		command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		return string(command) == strings.Join(argv, "\x00")+"\x00" && stat(pid, statState) == "S"
	})
	return box{p, process{pid, stat(pid, statStartTime)}}
}

// exec runs a command in the container.
func (b box) exec(argv ...string) *child {
	nsenter := []string{"nsenter", "--target", strconv.Itoa(b.pid1.pid), "--pid", "--mount", "--wd"}
	if os.Getuid() != 0 {
		nsenter = append(nsenter, "--user", "--preserve-credentials")
	}
	return b.start(append(nsenter, argv...)...)
}

func (b box) hook(flags, script string) *child {
	return b.exec(b.wrap("--container web "+flags, "sh", "-c", script)...)
}

func (b box) await() *child { return b.exec(binary, "await", "--dir", b.dir, "--container", "web") }

func (p pod) needs(program string) {
	p.Helper()
	if _, err := exec.LookPath(program); err != nil {
		p.unavailable("needs " + program)
	}
}

func (p pod) unavailable(reason string) {
	p.Helper()
	if os.Getenv("CI") != "" {
		p.Fatal(reason)
	}
	p.Skip(reason)
}
