// Package container tells a process about the container that it runs in, from what any user can read in /proc and /dev.
package container

import (
	"bufio"
	"fmt"
	"hash/fnv"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// Instance names this container from its start to its exit: all its processes get the same answer, and a restarted
// container or another pod's gets another. It is empty where that cannot be told.
func Instance(name string) string {
	mark := terminationLog(name)
	if mark == "" {
		mark = devCreation()
	}
	if mark == "" {
		return ""
	}
	hash := fnv.New64a()
	hash.Write([]byte(mark))
	return fmt.Sprintf("%016x", hash.Sum64())
}

// terminationLog returns the node's path for the container's termination log. The kubelet makes that file under a new
// random name at each start, as …/pods/UID/containers/NAME/RANDOM, whatever else the container mounts or shares.
func terminationLog(name string) string {
	mounts, err := os.Open("/proc/self/mountinfo")
	if err != nil {
		return ""
	}
	defer mounts.Close()
	for lines := bufio.NewScanner(mounts); lines.Scan(); {
		// "ID PARENT DEVICE SOURCE-PATH MOUNT-POINT …"
		if fields := strings.SplitN(lines.Text(), " ", 5); len(fields) == 5 {
			path := strings.TrimSuffix(fields[3], "//deleted")
			_, file, found := strings.Cut(path, "/containers/"+name+"/")
			if found && len(file) == 8 && strings.Trim(file, "0123456789abcdef") == "" {
				return path
			}
		}
	}
	return ""
}

// devCreation returns when the runtime made /dev, which it does for each container. It serves in a sandbox that hides
// the node's paths. It is the second choice because a container that mounts the node's /dev keeps it over a restart.
func devCreation() string {
	var link syscall.Stat_t
	if syscall.Lstat("/dev/fd", &link) != nil {
		return ""
	}
	return fmt.Sprint(link.Dev, link.Ctim.Nano())
}

// Holds says whether a process is in this container. It compares their first mounts, whose number is a mount
// namespace's own: unlike /proc/PID/ns, those can be read for a process of another user.
func Holds(pid int) bool {
	own := firstMount("self")
	return own != "" && own == firstMount(strconv.Itoa(pid))
}

// HoldsPeer says whether the other end of a socket is a process of this user and this container.
func HoldsPeer(conn *net.UnixConn) bool {
	raw, err := conn.SyscallConn()
	if err != nil {
		return false
	}
	var peer *syscall.Ucred
	raw.Control(func(fd uintptr) {
		peer, err = syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	})
	// A process outside this PID namespace has the id 0, which no container holds.
	return err == nil && int(peer.Uid) == os.Geteuid() && Holds(int(peer.Pid))
}

func firstMount(process string) string {
	mounts, err := os.Open("/proc/" + process + "/mountinfo")
	if err != nil {
		return ""
	}
	defer mounts.Close()
	number, _ := bufio.NewReaderSize(mounts, 16).ReadString(' ')
	return number
}
