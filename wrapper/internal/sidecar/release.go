package sidecar

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"gracekeeper/wrapper/internal/report"
	"gracekeeper/wrapper/internal/volume"
)

// confirmWait is how long hooks get to confirm their release: the wait between TERM and KILL, and much to spare.
const confirmWait = 10 * time.Second

// receipt answers a release with the containers whose postStart was ordered to end.
type receipt struct {
	Released    []string `json:"released"`
	Unconfirmed []string `json:"unconfirmed"`
}

var (
	errNoneRunning = errors.New("no postStart is running")
	errNoAnswer    = errors.New("the sidecar does not answer")
)

// Release ends the running postStart of one container, or of any if the name is empty, and prints what it ended.
func Release(dir volume.Dir, container string, out io.Writer) error {
	ticket, err := dir.WriteTicket(container)
	if err != nil {
		return cannotWrite(err)
	}
	defer dir.TakeTicket(ticket) // if the sidecar has not
	answer, err := present(dir, ticket)
	if err != nil {
		return fmt.Errorf("%w: %w", errNoAnswer, err)
	}

	for _, name := range answer.Released {
		fmt.Fprintf(out, "released the postStart of %s\n", nameOf(name))
	}
	switch {
	case len(answer.Unconfirmed) > 0:
		return fmt.Errorf("the postStart of %s did not confirm its release", nameOf(answer.Unconfirmed[0]))
	case len(answer.Released) > 0:
		return nil
	case container != "":
		return fmt.Errorf("%w in %s", errNoneRunning, nameOf(container))
	default:
		return errNoneRunning
	}
}

// ReleaseAll is for a deleted pod. It ends every running postStart as a failure, so that the pod never turns Ready, and
// leaves an order by which each later one fails without running.
func ReleaseAll(dir volume.Dir, out io.Writer) error {
	if err := dir.ReleaseAll(); err != nil {
		return cannotWrite(err)
	}
	// A running hook looks for the order too, so a sidecar that does not answer costs only the receipt.
	if err := Release(dir, "", out); err != nil && !errors.Is(err, errNoneRunning) && !errors.Is(err, errNoAnswer) {
		return err
	}
	fmt.Fprintln(out, "every unfinished postStart of this pod now fails, so the pod stops without turning Ready")
	return nil
}

func cannotWrite(err error) error {
	return fmt.Errorf("release works only in the gracekeeper container, which can write to the volume: %w", err)
}

func present(dir volume.Dir, ticket string) (answer receipt, err error) {
	conn, err := net.Dial("unix", dir.Socket())
	if err != nil {
		return answer, err
	}
	defer conn.Close()
	conn.SetDeadline(time.Now().Add(2 * confirmWait))
	if _, err := conn.Write(report.Message{Event: report.Release, Hook: report.PostStart, Text: ticket}.Encode()); err != nil {
		return answer, err
	}
	err = json.NewDecoder(conn).Decode(&answer)
	return answer, err
}

// release is the sidecar's half. Without a ticket it does and says nothing.
func (s *server) release(conn net.Conn, ticket string) {
	container, err := s.dir.TakeTicket(ticket)
	if err != nil {
		return
	}
	deadline := time.Now().Add(confirmWait)
	hooks := s.peersWhere(func(m report.Message) bool {
		return m.Event.Unfinished() && m.Hook == report.PostStart && (container == "" || m.Container == container)
	})
	order := report.ReleaseOrder
	if s.dir.AllReleased() {
		order = report.FailOrder
	}
	for _, p := range hooks {
		p.order(order, deadline)
	}

	var answer receipt
	for _, p := range hooks {
		select {
		case <-p.gone:
		case <-time.After(time.Until(deadline)):
		}
		s.mutex.Lock()
		last := p.last
		s.mutex.Unlock()
		// Any other outcome means that the hook ended by itself just then.
		if last.Event == report.Released || last.PodStopping {
			answer.Released = append(answer.Released, last.Container)
		} else if last.Event.Unfinished() {
			answer.Unconfirmed = append(answer.Unconfirmed, last.Container)
		}
	}
	json.NewEncoder(conn).Encode(answer)
}
