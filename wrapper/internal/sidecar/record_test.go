package sidecar

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"gracekeeper/wrapper/internal/report"
)

func TestAFullRecordKeepsTroubleAndThenTheSlowestPreStops(t *testing.T) {
	r := newRecord(filepath.Join(t.TempDir(), "record"))
	os.WriteFile(r.path, nil, 0o644)
	for i := range 20 {
		m := report.Message{Event: report.Exited, Container: fmt.Sprintf("%063d", i), Elapsed: time.Duration(i) * time.Second}
		postStart, preStop := m, m
		postStart.Hook, preStop.Hook = report.PostStart, report.PreStop
		switch i {
		case 1:
			postStart.Code = 3
		case 2:
			preStop.Sigterm = report.Unhandled
		case 3:
			preStop.Event = report.Killed
		}
		r.note(postStart, nil)
		r.note(preStop, nil)
	}

	line, _ := os.ReadFile(r.path)
	var parsed recordJSON
	if err := json.Unmarshal(line, &parsed); err != nil || len(line) >= 1024 {
		t.Fatalf("%d bytes: %v", len(line), err)
	}
	var got []string
	for _, container := range parsed.Containers {
		for _, hook := range container.Hooks {
			got = append(got, container.Name[61:]+" "+hook.Hook)
		}
	}
	if want := []string{"03 preStop", "02 preStop", "01 postStart", "19 preStop", "18 preStop", "17 preStop"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAConnectionThatWasReplacedDoesNotInterruptItsHook(t *testing.T) {
	r, dropped, current := newRecord(""), &peer{}, &peer{}
	r.note(started, dropped)
	r.note(started, current)
	for _, c := range []struct {
		closes *peer
		want   string
	}{{dropped, "running"}, {current, "interrupted"}} {
		if r.interrupt(c.closes); r.hooks[0].outcome() != c.want {
			t.Errorf("got %s, want %s", r.hooks[0].outcome(), c.want)
		}
	}
}
