package main

import (
	"regexp"
	"strings"
	"syscall"
	"testing"

	"gracekeeper/wrapper/internal/sidecar"
	"gracekeeper/wrapper/internal/volume"
)

// status returns what the command prints, with N for each time and process id.
func (p pod) status(flags ...string) string {
	text := p.start(append([]string{binary, "status", "--dir", p.dir}, flags...)...).exits(0).stdout.String()
	return regexp.MustCompile(`(after |process |"seconds":|"pid":)[0-9.]+`).ReplaceAllString(text, "${1}N")
}

func TestOutputIsKeptForStatusAndOutOfTheLog(t *testing.T) {
	p := newPod(t)
	sidecar := p.sidecar("KEEP_OUTPUT=true", "POD_NAME=web-0", "POD_NAMESPACE=shop")
	equal(t, "status", p.status(), "no hook has reported\n")
	first := p.container("sleep", "60")
	first.hook("--output none", `printf 'hunter2\033[2J'; exit 3`).exits(3)
	sidecar.awaitOutput("; for its output, run: kubectl exec web-0 -n shop -c gracekeeper -- /gracekeeper-hook status\n")
	first.pid1.signal(syscall.SIGKILL)

	p.container("sleep", "60").hook("--output none", "echo hunter3; exec sleep 59")
	want := `container "web": postStart failed after Ns, exit code 3, before a restart
  output: "hunter2\x1b[2J"
container "web": postStart running after Ns
  process N: "sleep 59"
  output: "hunter3"
`
	poll(func() bool { return p.status() == want })
	equal(t, "status", p.status(), want)
	equal(t, "JSON", p.status("--json"), `{"version":1,"hooks":[`+
		`{"container":"web","hook":"postStart","seconds":N,"outcome":"failed","exitCode":3,"timeoutSeconds":60,`+
		`"earlier":true,"processes":[],"output":["hunter2\u001b[2J"]},`+
		`{"container":"web","hook":"postStart","seconds":N,"outcome":"running","timeoutSeconds":60,`+
		`"processes":[{"pid":N,"command":"sleep 59"}],"output":["hunter3"]}]}`+"\n")
	equal(t, "the log leaks", strings.Contains(sidecar.stdout.String(), "hunter"), false)
	p.start("grep", "-rq", "--devices=skip", "hunter[23]", ".").exits(1) // nor do the record and the volume
}

func TestNothingIsKeptUnlessInjectionSaysSo(t *testing.T) {
	p := newPod(t)
	sidecar := p.sidecar()
	p.hook("--container db --output none", "echo hunter2; exit 1").exits(1)
	sidecar.awaitOutput("failed")
	p.hung(sidecar, "web", "postStart")
	want := "container \"db\": postStart failed after Ns, exit code 1\n" +
		"container \"web\": postStart running after Ns\n  process N: \"sleep\"\n"
	poll(func() bool { return p.status() == want })
	equal(t, "status", p.status(), want)
	equal(t, "the log points to it", strings.Contains(sidecar.stdout.String(), "status"), false)
}

func TestAnotherContainerGetsNoStatus(t *testing.T) {
	p := newPod(t)
	p.needs("perl")
	log := p.sidecar("KEEP_OUTPUT=true")
	p.hook("--container db --output none", "echo hunter2; exit 1").exits(1)
	log.awaitOutput("failed")
	// The whole pod can see the socket's name, and this client has none of the status command's own checks.
	const read = `socket S, AF_UNIX, SOCK_STREAM, 0; connect S, pack_sockaddr_un("\0$ARGV[0]") or die; print <S>`
	client := []string{"perl", "-MSocket", "-e", read, sidecar.StatusAddress(volume.Dir(p.dir)).Name[1:]}
	equal(t, "its own container's", strings.Contains(p.start(client...).exits(0).stdout.String(), "hunter2"), true)
	equal(t, "another's", p.container("sleep", "60").exec(client...).exits(0).stdout.String(), "")
}
