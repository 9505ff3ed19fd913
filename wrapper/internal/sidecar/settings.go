package sidecar

import (
	"cmp"
	"fmt"
	"strings"

	"gracekeeper/wrapper/internal/inherit"
)

// Settings come from the container's environment. Unlike a flag, a variable does no harm to an older wrapper.
type Settings struct {
	// Doubling names the containers whose postStart has a default timeout, which doubles after each kill.
	Doubling []string

	keepsOutput          bool
	namespace, name, uid string   // of the pod
	endsAtDelete         []string // the containers whose postStart is ended once the watcher says that the pod is stopping
	watcher, watcherKey  string
}

// ReadSettings reads what injection has set.
func ReadSettings() Settings {
	get := func(name string) string {
		value, _ := inherit.Getenv("GRACEKEEPER_" + name)
		return value
	}
	list := func(name string) []string {
		return strings.FieldsFunc(get(name), func(r rune) bool { return r == ',' })
	}
	return Settings{
		Doubling: list("DOUBLE_TIMEOUT"), keepsOutput: get("KEEP_OUTPUT") == "true",
		namespace: get("POD_NAMESPACE"), name: get("POD_NAME"), uid: get("POD_UID"),
		endsAtDelete: list("END_AT_DELETE"), watcher: get("WATCHER"), watcherKey: get("WATCHER_KEY"),
	}
}

// statusCommand is how a user reads the output that the log withholds. It is empty if none is kept.
func (s Settings) statusCommand() string {
	if !s.keepsOutput {
		return ""
	}
	return fmt.Sprintf("kubectl exec %s -n %s -c gracekeeper -- /gracekeeper-hook status",
		cmp.Or(s.name, "POD"), cmp.Or(s.namespace, "NAMESPACE"))
}
