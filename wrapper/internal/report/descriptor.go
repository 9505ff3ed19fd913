package report

import (
	"net"
	"os"
	"syscall"
)

// WriteWithFile writes data, and with it a copy of the file's descriptor unless the file is nil.
func WriteWithFile(conn *net.UnixConn, data []byte, file *os.File) error {
	if file != nil {
		sent, _, err := conn.WriteMsgUnix(data, syscall.UnixRights(int(file.Fd())), nil)
		if err != nil || sent == len(data) {
			return err
		}
		data = data[sent:]
	}
	_, err := conn.Write(data)
	return err
}

// FileReader reads a connection, and keeps the first descriptor that comes with the data. It closes any others.
type FileReader struct {
	Conn net.Conn
	file *os.File
}

func (r *FileReader) Read(buffer []byte) (int, error) {
	conn, isSocket := r.Conn.(*net.UnixConn)
	if !isSocket {
		return r.Conn.Read(buffer)
	}
	control := make([]byte, syscall.CmsgSpace(4))
	n, controlBytes, _, _, err := conn.ReadMsgUnix(buffer, control)
	if err != nil {
		return 0, err
	}
	attachments, _ := syscall.ParseSocketControlMessage(control[:controlBytes])
	for _, attachment := range attachments {
		descriptors, _ := syscall.ParseUnixRights(&attachment)
		for _, fd := range descriptors {
			if r.file == nil {
				syscall.SetNonblock(fd, true) // so that the runtime can wait on a pidfd
				r.file = os.NewFile(uintptr(fd), "")
			} else {
				syscall.Close(fd)
			}
		}
	}
	return n, nil
}

// Take returns the file that has arrived, for the caller to close, or nil.
func (r *FileReader) Take() *os.File {
	file := r.file
	r.file = nil
	return file
}
