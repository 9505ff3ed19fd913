package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"gracekeeper/wrapper/internal/hook"
	"gracekeeper/wrapper/internal/httpget"
	"gracekeeper/wrapper/internal/report"
	"gracekeeper/wrapper/internal/sidecar"
	"gracekeeper/wrapper/internal/volume"
)

// Running pods carry these arguments for as long as they live, so a flag may be added but never changed or removed.

func parseRun(args []string) (hook.Spec, error) {
	flags := newFlags()
	name := flags.String("hook", "", "")
	timeout := flags.String("timeout", "", "")
	onTimeout := flags.String("on-timeout", hook.Kill, "")
	output := flags.String("output", hook.OutputTail, "")
	container := flags.String("container", "", "")
	delayText := flags.String("delay", "0", "")
	handOver := flags.Bool("hand-over", false, "")
	dir := flags.String("dir", volume.DefaultDir, "")
	if err := flags.Parse(args); err != nil {
		return hook.Spec{}, err
	}

	limit, timeoutErr := parseTimeout(*timeout)
	delay, delayErr := parseDelay(*delayText)
	var commandErr error
	if flags.NArg() == 0 {
		commandErr = errors.New("no program to run: give it after --")
	}
	spec := hook.Spec{
		Hook: *name, Container: *container, Limit: limit, OnTimeout: *onTimeout, Output: *output,
		Delay: delay, HandOver: *handOver, Dir: volume.Dir(*dir), Command: flags.Args(),
	}
	return spec, errors.Join(
		oneOf("hook", *name, report.PostStart, report.PreStop),
		timeoutErr,
		delayErr,
		checkCombination(spec),
		oneOf("on-timeout", *onTimeout, hook.Kill, hook.Detach),
		oneOf("output", *output, hook.OutputTail, hook.OutputAll, hook.OutputNone),
		checkContainer(*container),
		commandErr,
	)
}

func checkCombination(spec hook.Spec) error {
	switch {
	case spec.Delay > 0 && spec.Hook != report.PreStop:
		return errors.New("--delay is only for a preStop")
	case spec.HandOver && spec.Hook != report.PostStart:
		return errors.New("--hand-over is only for a postStart")
	case spec.HandOver && spec.Container == "":
		return errors.New("--hand-over needs --container, by which await finds the hook")
	default:
		return nil
	}
}

// parseSupervise reads what run hands its supervisor: the control socket's descriptor, then run's own arguments.
func parseSupervise(args []string) (control int, spec hook.Spec, err error) {
	if len(args) > 0 {
		control, _ = strconv.Atoi(args[0])
	}
	if control <= 2 {
		return 0, spec, errors.New("the supervisor is started by run, not by hand")
	}
	spec, err = parseRun(args[1:])
	return control, spec, err
}

// parseTimeout returns zero for "none".
func parseTimeout(text string) (time.Duration, error) {
	if text == "none" {
		return 0, nil
	}
	limit, err := parseDuration(text)
	if err != nil || limit <= 0 {
		return 0, fmt.Errorf("--timeout must be a duration above zero, such as 90, 90s or 1m30s, or none, not %q", text)
	}
	return limit, nil
}

func parseDelay(text string) (time.Duration, error) {
	delay, err := parseDuration(text)
	if err != nil || delay < 0 {
		return 0, fmt.Errorf("--delay must be a duration, such as 5 or 5s, not %q", text)
	}
	return delay, nil
}

// parseDuration reads a Go duration or bare seconds. One derived from a huge grace period is cut to hook.Forever.
func parseDuration(text string) (time.Duration, error) {
	number := strings.TrimSuffix(text, "s")
	if strings.Trim(number, "0123456789.") != "" {
		duration, err := time.ParseDuration(text)
		return min(duration, hook.Forever), err
	}
	seconds, err := strconv.ParseFloat(number, 64)
	return time.Duration(min(seconds, hook.Forever.Seconds()) * float64(time.Second)), err
}

func parseSleep(args []string) (time.Duration, error) {
	if len(args) == 1 {
		if seconds, err := strconv.ParseUint(args[0], 10, 64); err == nil {
			return time.Duration(min(seconds, uint64(hook.Forever/time.Second))) * time.Second, nil
		}
	}
	return 0, errors.New("sleep takes one argument: a whole number of seconds")
}

func parseHTTPGet(args []string) (httpget.Action, error) {
	flags := newFlags()
	port := flags.Int("port", 0, "")
	if err := flags.Parse(args); err != nil {
		return httpget.Action{}, err
	}
	if flags.NArg() != 1 {
		return httpget.Action{}, errors.New("http-get takes one argument: the httpGet object as JSON")
	}

	var object struct {
		httpget.Action
		Port json.RawMessage `json:"port"` // a number, or a name that only the pod's spec can resolve
	}
	if err := json.Unmarshal([]byte(flags.Arg(0)), &object); err != nil {
		return httpget.Action{}, fmt.Errorf("the httpGet object is not valid: %w", err)
	}
	action := object.Action
	if action.Port = *port; action.Port == 0 {
		action.Port, _ = strconv.Atoi(strings.Trim(string(object.Port), `"`))
	}
	if action.Port < 1 || action.Port > 65535 {
		return action, errors.New("--port, or else the httpGet object's port, must be a number from 1 to 65535")
	}
	if !slices.Contains([]string{"", "http", "https"}, strings.ToLower(action.Scheme)) {
		return action, fmt.Errorf("the scheme must be HTTP or HTTPS, not %q", action.Scheme)
	}
	return action, nil
}

// volumeOptions are the flags of the commands that work on the shared volume and take no other argument.
type volumeOptions struct {
	dir       volume.Dir
	container string // await and release
	all       bool   // release
	record    string // sidecar
	json      bool   // status
}

func parseVolumeCommand(command string, args []string) (volumeOptions, error) {
	var options volumeOptions
	flags := newFlags()
	dir := flags.String("dir", volume.DefaultDir, "")
	switch command {
	case "await":
		flags.StringVar(&options.container, "container", "", "")
	case "release":
		flags.StringVar(&options.container, "container", "", "")
		flags.BoolVar(&options.all, "all", false, "")
	case "status":
		flags.BoolVar(&options.json, "json", false, "")
	case "sidecar":
		flags.StringVar(&options.record, "record", sidecar.DefaultRecordPath, "")
	}
	if err := flags.Parse(args); err != nil {
		return options, err
	}
	options.dir = volume.Dir(*dir)
	switch {
	case flags.NArg() > 0:
		return options, fmt.Errorf("%s takes no argument, but got %q", command, flags.Arg(0))
	case command == "await" && options.container == "":
		return options, errors.New("await needs --container")
	case options.all && options.container != "":
		return options, errors.New("release takes --all or --container, not both")
	default:
		return options, checkContainer(options.container)
	}
}

// newFlags returns a set that only returns its errors: main prints them, with the one usage text.
func newFlags() *flag.FlagSet {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	return flags
}

func oneOf(name, value string, choices ...string) error {
	if slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("--%s must be %s, not %q", name, strings.Join(choices, " or "), value)
}

func checkContainer(name string) error {
	if report.ValidContainer(name) {
		return nil
	}
	return fmt.Errorf("--container must be a container's name, not %q", name)
}
