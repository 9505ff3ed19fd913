package main

import (
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"gracekeeper/wrapper/internal/hook"
	"gracekeeper/wrapper/internal/report"
	"gracekeeper/wrapper/internal/volume"
)

// The tests of injection read the same file, and so hold both sides to one format.
func TestTheArgumentsThatInjectionWrites(t *testing.T) {
	var cases []struct {
		Name, Hook, Container, OnTimeout, Output string
		Command, Program                         []string
		TimeoutSeconds, DelaySeconds             time.Duration
		HandOver                                 bool
	}
	content, _ := os.ReadFile("testdata/arguments.json")
	if err := json.Unmarshal(content, &cases); err != nil || len(cases) == 0 {
		t.Fatal("no cases: ", err)
	}
	for _, c := range cases {
		equal(t, c.Name, strings.Join(c.Command[:2], " "), volume.DefaultDir+"/gracekeeper-hook run")
		want := hook.Spec{
			Hook: c.Hook, Container: c.Container, Limit: c.TimeoutSeconds * time.Second, Delay: c.DelaySeconds * time.Second,
			HandOver: c.HandOver, OnTimeout: c.OnTimeout, Output: c.Output, Dir: volume.DefaultDir, Command: c.Program,
		}
		if got, err := parseRun(c.Command[2:]); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v\n got %+v\nwant %+v", c.Name, err, got, want)
		}
	}
}

func TestTimeouts(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90": 90 * time.Second, "90s": 90 * time.Second, "1m30s": 90 * time.Second, "0.5": 500 * time.Millisecond,
		"250ms": 250 * time.Millisecond, "9223372036854775777s": hook.Forever, "2000000h": hook.Forever,
		"": 0, "0": 0, "0s": 0, "-5": 0, "-5s": 0, "s": 0, "None": 0, "5 s": 0, "1e3": 0, "NaN": 0, "1.2.3": 0,
	} {
		got, err := parseTimeout(text)
		equal(t, text, got, want)
		equal(t, text+" is refused", err != nil, want == 0)
	}
}

func TestBadUsageNamesItsCause(t *testing.T) {
	p := newPod(t)
	for args, want := range map[string]string{
		"":                                   "no command given",
		"walk":                               `unknown command "walk"`,
		"run --timeout 1 -- true":            `--hook must be postStart or preStop, not ""`,
		"run --hook preStop -- true":         "--timeout must be a duration",
		"run --hook preStop --timeout 1":     "no program to run",
		"run --on-timeout stop":              `--on-timeout must be kill or detach, not "stop"`,
		"run --output some":                  "--output must be tail or all or none",
		"run --container Web":                "--container must be a container's name",
		"run --limit 1":                      "not defined: -limit",
		"run --delay -1s":                    "--delay must be a duration",
		"run --hook postStart --delay 1":     "only for a preStop",
		"run --hook preStop --hand-over":     "only for a postStart",
		"run --hook postStart --hand-over":   "--hand-over needs --container",
		"await":                              "await needs --container",
		"release --all --container web":      "not both",
		"supervise":                          "not by hand",
		"http-get":                           "takes one argument",
		"http-get {":                         "not valid",
		`http-get {"port":"http"}`:           "from 1 to 65535",
		`http-get --port 70000 {}`:           "from 1 to 65535",
		`http-get --port 1 {"scheme":"FTP"}`: "HTTP or HTTPS",
		"sleep 1.5":                          "whole number",
		"release web":                        `takes no argument, but got "web"`,
	} {
		p.start(append([]string{binary}, strings.Fields(args)...)...).exits(2).complains(want).complains("Usage:")
	}
	equal(t, "help", p.start(binary, "run", "--help").exits(0).stdout.String(), usage)
}

func TestThePortFlagResolvesANamedPort(t *testing.T) {
	for args, want := range map[string]int{
		`--port 8080 {"port":"http"}`: 8080, `{"port":81}`: 81, `{"port":"82","unknown":true}`: 82,
	} {
		action, err := parseHTTPGet(strings.Fields(args))
		equal(t, args, err, nil)
		equal(t, args, action.Port, want)
	}
}

// FuzzArguments only parses: nothing is run and no request is sent.
func FuzzArguments(f *testing.F) {
	for _, seed := range []string{
		"--hook postStart --timeout 300s --on-timeout kill --container web --output all -- sh -c --hook",
		"--hook preStop --timeout none --delay 5s -- true",
		"4 --hook=preStop --timeout=.5 true",
		`--port 8080 {"port":"http","path":"/a?b","scheme":"HTTPS","httpHeaders":[{"name":"Host","value":"x"}]}`,
		"--container web --dir /x",
		"18446744073709551615",
	} {
		f.Add(strings.ReplaceAll(seed, " ", "\x00"))
	}
	f.Fuzz(func(t *testing.T, joined string) {
		args := strings.Split(joined, "\x00")
		if spec, err := parseRun(args); err == nil {
			checkSpec(t, spec, args)
		}
		if _, spec, err := parseSupervise(args); err == nil {
			checkSpec(t, spec, args)
		}
		if action, err := parseHTTPGet(args); err == nil && (action.Port < 1 || action.Port > 65535) {
			t.Errorf("port %d", action.Port)
		}
		if duration, _ := parseSleep(args); duration < 0 {
			t.Errorf("sleep for %v", duration)
		}
		parseVolumeCommand("release", args)

		spec, err := parseRun(append([]string{"--hook", "preStop", "--timeout", "1", "--"}, args...))
		if err != nil || !slices.Equal(spec.Command, args) {
			t.Errorf("the command %q became %q: %v", args, spec.Command, err)
		}
	})
}

func checkSpec(t *testing.T, spec hook.Spec, args []string) {
	if min(spec.Limit, spec.Delay) < 0 || max(spec.Limit, spec.Delay) > hook.Forever {
		t.Errorf("limit %v, delay %v", spec.Limit, spec.Delay)
	}
	if len(spec.Command) == 0 || !slices.Equal(spec.Command, args[len(args)-len(spec.Command):]) {
		t.Errorf("the command %q is not the end of %q", spec.Command, args)
	}
	started := report.Message{Event: report.Started, Container: spec.Container, Hook: spec.Hook, Limit: spec.Limit}
	if _, err := report.Decode(started.Encode()); err != nil {
		t.Errorf("the sidecar would refuse %+v", started)
	}
}
