package main

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// answer is a watcher's reply to the question with this nonce.
type answer func(key ed25519.PrivateKey, nonce string) string

func signed(key ed25519.PrivateKey, uid, nonce, word string) string {
	signature := ed25519.Sign(key, []byte("stopping\nshop\nweb-0\n"+uid+"\n"+nonce+"\n"+word))
	return word + " " + base64.RawURLEncoding.EncodeToString(signature)
}

func saying(word string) answer {
	return func(key ed25519.PrivateKey, nonce string) string { return signed(key, "uid-1", nonce, word) }
}

// watched starts a watcher, and a sidecar that asks it about the containers web and db. It counts the questions.
func (p pod) watched(reply answer) (*child, *atomic.Int32) {
	public, private, _ := ed25519.GenerateKey(nil)
	var questions atomic.Int32
	watcher := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		questions.Add(1)
		nonce := r.URL.Query().Get("nonce")
		equal(p.T, "question", r.URL.String(), "/stopping?name=web-0&namespace=shop&nonce="+nonce+"&uid=uid-1")
		fmt.Fprint(w, reply(private, nonce))
	}))
	p.Cleanup(watcher.Close)
	return p.sidecar("POD_NAMESPACE=shop", "POD_NAME=web-0", "POD_UID=uid-1", "END_AT_DELETE=web,db",
		"WATCHER="+watcher.Listener.Addr().String(), "WATCHER_KEY="+base64.RawURLEncoding.EncodeToString(public)), &questions
}

func TestAYesEndsAPostStartAsAFailure(t *testing.T) {
	p := newPod(t)
	p.doubling()
	sidecar, _ := p.watched(saying("yes"))
	optedOut, _ := p.hung(sidecar, "never", "postStart")
	preStop, _ := p.hung(sidecar, "db", "preStop")
	p.hook("--container web --on-timeout detach", "sleep 60").exits(143)
	sidecar.awaitOutput("because the pod is stopping")
	equal(t, "the record", strings.Contains(p.read("record"), `"outcome":"interrupted","podStopping":true`), true)
	p.hook("--container db", "sleep 1.9").exits(143) // a later hook does not get two seconds
	equal(t, "a hook that opted out runs", optedOut.running(), true)
	equal(t, "a preStop runs", preStop.running(), true)
	optedOut.kill()
}

func TestAHookOutlivesEveryAnswerButATrueYes(t *testing.T) {
	_, otherKey, _ := ed25519.GenerateKey(nil)
	for name, reply := range map[string]answer{
		"no":                 saying("no"),
		"unsigned":           func(ed25519.PrivateKey, string) string { return "yes" },
		"another key's":      func(_ ed25519.PrivateKey, nonce string) string { return signed(otherKey, "uid-1", nonce, "yes") },
		"another pod's":      func(key ed25519.PrivateKey, nonce string) string { return signed(key, "uid-2", nonce, "yes") },
		"another question's": func(key ed25519.PrivateKey, _ string) string { return signed(key, "uid-1", "OLD", "yes") },
		"a no's signature":   func(key ed25519.PrivateKey, nonce string) string { return "yes" + saying("no")(key, nonce)[2:] },
	} {
		t.Run(name, func(t *testing.T) {
			p := newPod(t)
			sidecar, questions := p.watched(reply)
			hook, _ := p.hung(sidecar, "web", "postStart")
			eventually(t, "three questions", func() bool { return questions.Load() >= 3 })
			if name != "no" {
				sidecar.awaitOutput("is not signed with the key that this pod was given")
				equal(t, "status says why", strings.Contains(p.status(), "the watcher gave no answer"), true)
			}
			equal(t, "the hook runs", hook.running(), true)
		})
	}
}

func TestAReplicaThatHangsDelaysOnlyItsOwnAnswer(t *testing.T) {
	p := newPod(t)
	var first atomic.Bool
	ended := make(chan struct{})
	defer close(ended)
	sidecar, _ := p.watched(func(key ed25519.PrivateKey, nonce string) string {
		if !first.Swap(true) {
			<-ended
		}
		return saying("yes")(key, nonce)
	})
	p.hook("--container web", "sleep 60").exits(143)
	equal(t, "the log complains", strings.Contains(sidecar.stdout.String(), "the watcher"), false)
}

func TestTheWatcherIsNotAskedAboutAHookThatHasEnded(t *testing.T) {
	p := newPod(t)
	_, questions := p.watched(saying("yes"))
	p.hook("--container web", "sleep 4 &").exits(0) // the daemon keeps the supervisor connected
	p.start("sleep", "3").wait()
	equal(t, "questions", questions.Load(), 0)
}
