// An HTTP server on port 8080 that exits the moment it gets SIGTERM, as many do.
// Given the path of a file, it writes "started" and "TERM" there.
package main

import (
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	events := os.Stdout
	if len(os.Args) > 1 {
		file, err := os.OpenFile(os.Args[1], os.O_WRONLY, 0)
		if err != nil {
			log.Fatal(err)
		}
		events = file
	}
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	listener, err := net.Listen("tcp", ":8080")
	if err != nil {
		log.Fatal(err)
	}
	work := func(http.ResponseWriter, *http.Request) { time.Sleep(20 * time.Millisecond) }
	go func() { log.Fatal(http.Serve(listener, http.HandlerFunc(work))) }()
	fmt.Fprintln(events, "started")
	<-terminated
	fmt.Fprintln(events, "TERM")
}
