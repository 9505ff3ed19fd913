package sidecar

import (
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"gracekeeper/wrapper/internal/report"
)

// While a postStart blocks, the kubelet does not act on a delete, and nothing inside the pod shows that there was one.
// So the sidecar asks Gracekeeper's watcher whether the pod is stopping, and if it is, ends the hook as a failure.

const (
	// askAfter spares the watcher the many hooks that end quickly.
	askAfter = 2 * time.Second
	askEvery = time.Second
	// answerWait is longer than askEvery. Questions overlap, so that a replica that has gone silent delays none but its own.
	answerWait = 3 * time.Second
	// failuresToLog keeps the loss of one replica out of the log.
	failuresToLog = 3
)

// watcher is the sidecar's view of the watcher.
type watcher struct {
	settings Settings
	log      *hookLog
	client   http.Client

	mutex    sync.Mutex
	saidYes  bool
	failures int // in a row
	lastErr  error
}

func newWatcher(settings Settings, log *hookLog) *watcher {
	return &watcher{settings: settings, log: log, client: http.Client{
		// Each question has a connection of its own, so that the Service can give it to any replica.
		Transport:     &http.Transport{DisableKeepAlives: true, MaxResponseHeaderBytes: 16 << 10},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       answerWait,
	}}
}

// guards says whether this hook is one to ask about.
func (w *watcher) guards(m report.Message) bool {
	return w.settings.watcher != "" && m.Hook == report.PostStart && slices.Contains(w.settings.endsAtDelete, m.Container)
}

// awaitYes asks until the answer is yes, or the hook has ended. A pod's later hooks are asked about at once.
func (w *watcher) awaitYes(age time.Duration, ended <-chan struct{}) bool {
	w.mutex.Lock()
	next := time.NewTimer(askAfter - age)
	if w.saidYes {
		next.Reset(0)
	}
	w.mutex.Unlock()
	defer next.Stop()

	yes := make(chan struct{})
	sayYes := sync.OnceFunc(func() { close(yes) })
	for {
		select {
		case <-ended:
			return false
		case <-yes:
			return true
		case <-next.C:
			next.Reset(askEvery)
			go func() {
				stopping, err := w.ask()
				if w.note(stopping, err); stopping {
					sayYes()
				}
			}()
		}
	}
}

// ask believes only an answer that the watcher has signed for this very question: a false yes restarts a container.
func (w *watcher) ask() (stopping bool, err error) {
	pod, nonce := w.settings, rand.Text()
	query := url.Values{"namespace": {pod.namespace}, "name": {pod.name}, "uid": {pod.uid}, "nonce": {nonce}}
	response, err := w.client.Get("http://" + pod.watcher + "/stopping?" + query.Encode())
	if err != nil {
		return false, cmp.Or(errors.Unwrap(err), err) // without the URL
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return false, fmt.Errorf("HTTP status %d", response.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, 256))
	if err != nil {
		return false, err
	}

	answer, encoded, _ := strings.Cut(string(body), " ")
	signature, _ := base64.RawURLEncoding.DecodeString(encoded)
	key, _ := base64.RawURLEncoding.DecodeString(pod.watcherKey)
	signed := strings.Join([]string{"stopping", pod.namespace, pod.name, pod.uid, nonce, answer}, "\n")
	if len(key) != ed25519.PublicKeySize || !ed25519.Verify(key, []byte(signed), signature) {
		return false, errors.New("the answer is not signed with the key that this pod was given")
	}
	return answer == "yes", nil
}

func (w *watcher) note(stopping bool, err error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.saidYes, w.lastErr = w.saidYes || stopping, err
	if err == nil {
		if w.failures >= failuresToLog {
			w.log.say("the watcher answers again")
		}
		w.failures = 0
	} else if w.failures++; w.failures == failuresToLog {
		w.log.say(fmt.Sprintf("the watcher at %s does not say whether this pod is deleted, so a delete would wait for "+
			"the postStart's timeout. Check that it runs, and that no NetworkPolicy or mesh keeps this pod from it: %q",
			w.settings.watcher, err.Error()))
	}
}

// problem says why the latest question got no answer. It is empty if it got one, or none was asked.
func (w *watcher) problem() string {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.lastErr == nil {
		return ""
	}
	return w.lastErr.Error()
}
