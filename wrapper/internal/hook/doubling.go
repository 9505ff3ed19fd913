package hook

import (
	"fmt"
	"math"
	"os"

	"gracekeeper/wrapper/internal/volume"
)

// A default timeout is a guess, so it doubles each time that it has killed a postStart. Otherwise a hook that needs a
// little more would restart its container for ever.

// maxDoublings makes the longest timeout eight times the first. Injection sizes the startup probe's timeout by it.
const maxDoublings = 3

// killCounter counts those kills as empty files in /dev/shm. That outlives the container, is writable beside a
// read-only root, and needs no sidecar. The zero value is for a hook whose timeout is exact, and counts nothing.
type killCounter struct {
	id    string
	count uint8
}

func countKills(dir volume.Dir, container string) killCounter {
	counter := killCounter{id: dir.DoublingID(container)}
	for ; counter.id != "" && counter.count < math.MaxUint8-1; counter.count++ {
		if _, err := os.Lstat(counter.nextFile()); err != nil {
			break
		}
	}
	return counter
}

func (c killCounter) nextFile() string {
	return fmt.Sprintf("/dev/shm/.gracekeeper-%s-%d", c.id, c.count)
}

// add counts one more kill, and says whether the next start will know of it.
func (c killCounter) add() bool {
	if c.id == "" {
		return false
	}
	file, err := os.OpenFile(c.nextFile(), os.O_CREATE|os.O_EXCL, 0o644)
	file.Close()
	return err == nil
}
