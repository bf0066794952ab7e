// Command server classifies handwritten digits over HTTP.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/onnxc/onnxc/examples/digits/digitnet"
	"github.com/onnxc/onnxc/examples/digits/recognize"
)

const (
	maxBodyBytes = 1 << 20
	ioTimeout    = 10 * time.Second
)

func main() {
	address := flag.String("listen", "localhost:8080", "the `address` to listen on")
	deadline := flag.Duration("deadline", time.Second, "the time allowed for classifying an image")
	flag.Parse()
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("listening on %s", listener.Addr())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the program at once
	if err := serve(ctx, listener, *deadline); err != nil {
		log.Fatal(err)
	}
}

// serve answers requests until ctx ends, and then finishes those under way.
func serve(ctx context.Context, listener net.Listener, deadline time.Duration) error {
	// One model serves all requests. They are small and many, so each gets one thread.
	model, err := digitnet.New(digitnet.WithThreads(1))
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.Handle("POST /classify", classifier{model, deadline})
	server := &http.Server{Handler: routes, ReadTimeout: ioTimeout, WriteTimeout: ioTimeout + deadline}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.Background(), server.WriteTimeout)
	defer cancel()
	return errors.Join(err, server.Shutdown(grace), model.Close())
}

type classifier struct {
	model    *digitnet.Model
	deadline time.Duration
}

func (c classifier) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if tooLarge := new(http.MaxBytesError); errors.As(err, &tooLarge) {
		http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
		return
	} else if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), c.deadline)
	defer cancel()
	switch guess, err := recognize.PNG(ctx, c.model, data); {
	case errors.Is(err, recognize.ErrImage):
		http.Error(w, err.Error(), http.StatusBadRequest)
	case err != nil && ctx.Err() != nil:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	default:
		w.Header().Set("Content-Type", "application/json")
		if err := json.NewEncoder(w).Encode(guess); err != nil {
			log.Print(err)
		}
	}
}
