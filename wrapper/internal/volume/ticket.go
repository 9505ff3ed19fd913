package volume

import (
	"crypto/rand"
	"errors"
	"os"
	"strings"
)

// A ticket is a release order, left in the volume as a file. Any container can talk to the sidecar's socket, but only
// a process in the sidecar's container can write here, so the file is the proof of authority. It also names the
// container to release: one that reads a ticket and presents it first only carries out the same order.

const ticketPrefix = "release-"

// WriteTicket orders the release of a container's postStart, or of any container's if the name is empty.
func (d Dir) WriteTicket(container string) (ticket string, err error) {
	ticket = rand.Text()
	return ticket, os.WriteFile(d.path(ticketPrefix+ticket), []byte(container), 0o600)
}

// TakeTicket returns what a ticket orders, and destroys it so that it works once.
func (d Dir) TakeTicket(ticket string) (container string, err error) {
	if strings.Trim(ticket, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") != "" {
		return "", errors.New("not a ticket")
	}
	path := d.path(ticketPrefix + ticket)
	order, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	return string(order), os.Remove(path)
}

// releasedMarker is the standing order of `release --all`. It is empty, so it fits in a volume that is full.
const releasedMarker = "all-released"

// ReleaseAll orders every postStart to fail, for the rest of the pod's life.
func (d Dir) ReleaseAll() error { return os.WriteFile(d.path(releasedMarker), nil, 0o644) }

// AllReleased says whether that order has been given.
func (d Dir) AllReleased() bool {
	_, err := os.Stat(d.path(releasedMarker))
	return err == nil
}
