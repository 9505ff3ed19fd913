package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// The arm64 wrapper has start-up code of its own, in internal/inherit, which no other test runs.
func TestTheArm64WrapperRunsAHook(t *testing.T) {
	p := newPod(t)
	qemu, err := exec.Command("../scripts/tools.sh", "--path", "qemu-aarch64").Output()
	if err != nil {
		p.unavailable("needs qemu-aarch64: run scripts/tools.sh qemu-aarch64")
	}

	// The front starts its supervisor by running its own file again, which this kernel cannot do with an arm64 file.
	// os.Executable drops the suffix " (deleted)", so under that name the front runs the script beside it instead.
	emulated := p.path("wrapper (deleted)")
	build := exec.Command("sh", "build.sh", emulated)
	build.Env = append(os.Environ(), "GOARCH=arm64")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build.sh: %v\n%s", err, output)
	}
	p.write("wrapper", fmt.Sprintf("#!/bin/sh\nexec '%s' '%s' \"$@\"\n", strings.TrimSpace(string(qemu)), emulated), 0o755)

	// A Go program that sees this GOMEMLIMIT dies before main, and the runtime takes over a signal that is ignored.
	hook := func(flags, script string) *child {
		launcher := []string{"sh", "-c", `trap '' USR1; GOMEMLIMIT=junk exec ./wrapper "$@"`, "sh"}
		return p.start(append(launcher, p.wrap(flags, "sh", "-c", script)[1:]...)...)
	}
	equal(t, "output", hook("", `kill -USR1 $$; echo "$GOMEMLIMIT"; exit 3`).exits(3).stdout.String(), "junk\n")
	hook("--timeout 200ms", "exec sleep 60").exits(124).complains("timed out after 200ms and was killed")
}
