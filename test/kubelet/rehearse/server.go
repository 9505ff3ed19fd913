// An HTTP server on port 8080 whose path /slow takes a second and a half. On SIGTERM it finishes its requests, unless
// its argument is "abrupt".
package main

import (
	"context"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	http.HandleFunc("/slow", func(http.ResponseWriter, *http.Request) { time.Sleep(1500 * time.Millisecond) })
	server := &http.Server{Addr: ":8080"}
	go server.ListenAndServe()
	<-terminated
	if len(os.Args) < 2 || os.Args[1] != "abrupt" {
		server.Shutdown(context.Background())
	}
}
