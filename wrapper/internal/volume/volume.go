// Package volume knows the files of the emptyDir that a pod's containers share. Only the sidecar mounts it writable.
package volume

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"gracekeeper/wrapper/internal/report"
)

// DefaultDir is where injection mounts the volume.
const DefaultDir = "/.gracekeeper"

// Dir is the volume's mount point.
type Dir string

// Socket is where the sidecar listens. A socket can be connected to through a read-only mount.
func (d Dir) Socket() string { return d.path("sidecar.sock") }

func (d Dir) path(name string) string { return filepath.Join(string(d), name) }

// Install copies the running program into the volume, and marks the containers whose postStart timeout doubles.
func (d Dir) Install(doubling []string) error {
	if err := d.install(doubling); err != nil {
		return fmt.Errorf("cannot install the wrapper: %w", err)
	}
	return nil
}

func (d Dir) install(doubling []string) error {
	lock, err := os.Open(string(d))
	if err != nil {
		return err
	}
	defer lock.Close()
	// The sidecar and its postStart run this at once. Where the file system has no locks, we go on without.
	_ = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX)

	for _, container := range doubling {
		if report.ValidContainer(container) && d.DoublingID(container) == "" {
			if err := os.Symlink(rand.Text(), d.path(doublingPrefix+container)); err != nil {
				return err
			}
		}
	}

	self, err := os.Executable()
	if err != nil {
		return err
	}
	// The volume outlives a restart of the sidecar, and need not have room for a second copy. But a backup may have
	// restored a copy that is of another version, is for another processor, or cannot be run.
	target, partial := d.path("gracekeeper-hook"), d.path("gracekeeper-hook.partial")
	if info, err := os.Stat(target); err == nil && info.Mode()&0o555 == 0o555 && bytes.Equal(digest(target), digest(self)) {
		return nil
	}
	defer os.Remove(partial)
	if err := copyProgram(self, partial); err != nil {
		return err
	}
	return os.Rename(partial, target)
}

// doublingPrefix begins the name of a link that marks a container. Any user can read a link, and it takes no room.
const doublingPrefix = "doubles."

// DoublingID is empty unless the container's postStart timeout doubles. It is random, so that it also tells pods apart
// that share the node's /dev/shm.
func (d Dir) DoublingID(container string) string {
	id, _ := os.Readlink(d.path(doublingPrefix + container))
	return id
}

func digest(path string) []byte {
	hash := sha256.New()
	if file, err := os.Open(path); err == nil {
		io.Copy(hash, file)
		file.Close()
	}
	return hash.Sum(nil)
}

func copyProgram(self, path string) error {
	source, err := os.Open(self)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	// Whatever the umask: hooks run as any user.
	return errors.Join(err, target.Chmod(0o755), target.Close())
}
