package observe

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"sync"
	"syscall"
)

// From linux/sock_diag.h and linux/inet_diag.h.
const (
	sockDiagByFamily = 20
	stateListen      = 10
	requestBytes     = 56
	answerBytes      = 72
)

// socketTable asks the kernel about TCP sockets, which takes no privilege. To read /proc/net/tcp instead would take
// many milliseconds at each poll.
type socketTable struct {
	mutex  sync.Mutex
	fd     int
	buffer [32 << 10]byte
}

type listener struct{ port, uid, inode int }

// socket is a struct inet_diag_msg.
type socket []byte

func (s socket) port() int   { return int(binary.BigEndian.Uint16(s[4:])) }
func (s socket) unread() int { return int(binary.NativeEndian.Uint32(s[56:])) }
func (s socket) uid() int    { return int(binary.NativeEndian.Uint32(s[64:])) }
func (s socket) inode() int  { return int(binary.NativeEndian.Uint32(s[68:])) }

func openSocketTable() (*socketTable, error) {
	fd, err := syscall.Socket(syscall.AF_NETLINK, syscall.SOCK_RAW|syscall.SOCK_CLOEXEC, syscall.NETLINK_INET_DIAG)
	if err != nil {
		return nil, fmt.Errorf("cannot ask the kernel about sockets: %w", err)
	}
	return &socketTable{fd: fd}, nil
}

func (t *socketTable) listeners() (listeners []listener, err error) {
	for _, family := range []byte{syscall.AF_INET, syscall.AF_INET6} {
		err = t.ask(newRequest(family, 1<<stateListen), syscall.NLM_F_DUMP, func(s socket) {
			listeners = append(listeners, listener{s.port(), s.uid(), s.inode()})
		})
		if err != nil {
			return nil, fmt.Errorf("cannot list the listening sockets: %w", err)
		}
	}
	return listeners, nil
}

// hasRead says whether a server in this pod has accepted the client's connection, and read all that was sent on it.
func (t *socketTable) hasRead(server, client netip.AddrPort) (hasRead bool) {
	family := byte(syscall.AF_INET6)
	if server.Addr().Unmap().Is4() {
		family = syscall.AF_INET
	}
	request := newRequest(family, ^uint32(0))
	binary.BigEndian.PutUint16(request[8:], server.Port())
	binary.BigEndian.PutUint16(request[10:], client.Port())
	copy(request[12:], server.Addr().Unmap().AsSlice())
	copy(request[28:], client.Addr().Unmap().AsSlice())
	binary.NativeEndian.PutUint64(request[48:], ^uint64(0)) // any cookie
	// A connection has no inode until it is accepted. For one that has gone, the kernel answers with the listener.
	t.ask(request, 0, func(s socket) { hasRead = s[1] != stateListen && s.inode() != 0 && s.unread() == 0 })
	return hasRead
}

// newRequest returns a struct inet_diag_req_v2.
func newRequest(family byte, states uint32) []byte {
	request := make([]byte, requestBytes)
	request[0], request[1] = family, syscall.IPPROTO_TCP
	binary.NativeEndian.PutUint32(request[4:], states)
	return request
}

func (t *socketTable) ask(request []byte, flags uint16, visit func(socket)) error {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	header := make([]byte, syscall.NLMSG_HDRLEN)
	binary.NativeEndian.PutUint32(header, uint32(len(header)+len(request)))
	binary.NativeEndian.PutUint16(header[4:], sockDiagByFamily)
	binary.NativeEndian.PutUint16(header[6:], syscall.NLM_F_REQUEST|flags)
	if _, err := syscall.Write(t.fd, append(header, request...)); err != nil {
		return err
	}
	for {
		length, err := syscall.Read(t.fd, t.buffer[:])
		if err != nil {
			return err
		}
		messages, err := syscall.ParseNetlinkMessage(t.buffer[:length])
		for _, message := range messages {
			switch {
			case message.Header.Type == syscall.NLMSG_DONE:
				return nil
			case message.Header.Type == syscall.NLMSG_ERROR:
				return syscall.Errno(-int32(binary.NativeEndian.Uint32(message.Data)))
			case len(message.Data) >= answerBytes:
				visit(message.Data)
			}
		}
		if err != nil || flags != syscall.NLM_F_DUMP {
			return err
		}
	}
}
