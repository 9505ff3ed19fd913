// Command gracekeeper-hook gives a container's lifecycle hooks a timeout, and is the sidecar that reports on them.
// It runs inside users' images, so it is static and uses the standard library only.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	"gracekeeper/wrapper/internal/hook"
	"gracekeeper/wrapper/internal/httpget"
	"gracekeeper/wrapper/internal/observe"
	"gracekeeper/wrapper/internal/sidecar"
	"gracekeeper/wrapper/internal/volume"
)

const usage = `Usage: gracekeeper-hook COMMAND

  run --hook postStart|preStop --timeout DURATION|none [--on-timeout kill|detach]
      [--container NAME] [--output tail|all|none] [--delay DURATION] [--hand-over]
      -- PROGRAM [ARGUMENT...]
                              run a hook under a timeout
  await --container NAME      wait for the container's postStart, and exit as it did
  http-get [--port N] JSON    send an httpGet hook's request as the kubelet would
  sleep SECONDS               stand in for a sleep handler
  sidecar [--record FILE]     log and record what the pod's hooks report, and serve release
  install                     copy this program into the shared volume
  release [--container NAME]  end the running postStart now, as a success
  release --all               for a deleted pod: fail every postStart, now and later
  status [--json]             show each hook's state, processes and last output
  observe ...                 report to gracekeeper rehearse what happens in its copy of a pod
  version                     print the version

run, await, sidecar, install, release and status take --dir, the shared volume (default ` + volume.DefaultDir + `).
`

const (
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	code, err := dispatch(os.Args[1:])
	if errors.Is(err, flag.ErrHelp) {
		fmt.Print(usage)
		return
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "gracekeeper-hook: %v\n", err)
		if code == exitUsage {
			fmt.Fprint(os.Stderr, "\n", usage)
		}
	}
	os.Exit(code)
}

// dispatch runs one command and returns the process's exit code.
func dispatch(args []string) (int, error) {
	if len(args) == 0 {
		return exitUsage, errors.New("no command given")
	}
	switch command, args := args[0], args[1:]; command {
	case "run":
		return run(args)
	case hook.SuperviseCommand:
		return supervise(args)
	case "await":
		return await(args)
	case "http-get":
		return httpGet(args)
	case "observe":
		return observe.Run(hook.HideCommandLine(args))
	case "sleep":
		return sleep(args)
	case "sidecar", "install", "release", "status":
		return inSidecar(command, args)
	case "version", "--version":
		fmt.Println(version)
		return 0, nil
	case "help", "--help", "-h":
		return 0, flag.ErrHelp
	default:
		return exitUsage, fmt.Errorf("unknown command %q", command)
	}
}

func run(args []string) (int, error) {
	args = hook.HideCommandLine(args)
	spec, err := parseRun(args)
	if err != nil {
		return exitUsage, err
	}
	return hook.Run(spec, args)
}

func supervise(args []string) (int, error) {
	control, spec, err := parseSupervise(hook.HideCommandLine(args))
	if err != nil {
		return exitUsage, err
	}
	// Always 0: an orphaned supervisor is reaped by the app's PID 1, and some (PostgreSQL) take any other status
	// for the crash of a child of their own.
	hook.Supervise(spec, control)
	return 0, nil
}

func await(args []string) (int, error) {
	options, err := parseVolumeCommand("await", hook.HideCommandLine(args))
	if err != nil {
		return exitUsage, err
	}
	return hook.Await(options.dir, options.container)
}

func httpGet(args []string) (int, error) {
	action, err := parseHTTPGet(args)
	if err != nil {
		return exitUsage, err
	}
	if err := httpget.Send(action); err != nil {
		return exitFailure, err
	}
	return 0, nil
}

func sleep(args []string) (int, error) {
	duration, err := parseSleep(args)
	if err != nil {
		return exitUsage, err
	}
	time.Sleep(duration)
	return 0, nil
}

func inSidecar(command string, args []string) (int, error) {
	options, err := parseVolumeCommand(command, args)
	if err != nil {
		return exitUsage, err
	}
	switch {
	case command == "sidecar":
		sidecar.Serve(options.dir, sidecar.ReadSettings(), options.record, version, os.Stdout)
	case command == "install":
		err = options.dir.Install(sidecar.ReadSettings().Doubling)
	case command == "status":
		err = sidecar.Status(options.dir, options.json, os.Stdout)
	case options.all:
		err = sidecar.ReleaseAll(options.dir, os.Stdout)
	default:
		err = sidecar.Release(options.dir, options.container, os.Stdout)
	}
	if err != nil {
		return exitFailure, err
	}
	return 0, nil
}
