// Command server classifies handwritten digits over HTTP, and takes new weights on SIGHUP.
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

	"github.com/onnxc/onnxc/examples/digits/recognize"
)

const (
	maxBodyBytes  = 1 << 20
	ioTimeout     = 10 * time.Second
	weightsHeader = "X-Weights"
)

func main() {
	address := flag.String("listen", "localhost:8080", "the `address` to listen on")
	deadline := flag.Duration("deadline", time.Second, "the time allowed for classifying an image")
	weights := flag.String("weights", "", "a `file` from onnxc weights, which is read again on SIGHUP (default: the built-in ones)")
	flag.Parse()
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("listening on %s", listener.Addr())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the program at once
	if err := serve(ctx, listener, *deadline, *weights); err != nil {
		log.Fatal(err)
	}
}

// serve answers requests until ctx ends, and then finishes those under way.
func serve(ctx context.Context, listener net.Listener, deadline time.Duration, weightsFile string) error {
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	defer signal.Stop(hangUps)
	model := &liveModel{weightsFile: weightsFile}
	if err := model.load(); err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.Handle("POST /classify", classifier{model, deadline})
	routes.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	server := &http.Server{Handler: routes, ReadTimeout: ioTimeout, WriteTimeout: ioTimeout + deadline}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	err := reloadOnSignals(ctx, model, hangUps, failed)
	grace, cancel := context.WithTimeout(context.Background(), server.WriteTimeout)
	defer cancel()
	return errors.Join(err, server.Shutdown(grace), model.close())
}

// reloadOnSignals loads the weights at each signal, until ctx ends or the server fails.
func reloadOnSignals(ctx context.Context, model *liveModel, signals <-chan os.Signal, failed <-chan error) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-failed:
			return err
		case <-signals:
			if err := model.load(); err != nil {
				log.Printf("loading the weights: %v", err)
			} else {
				log.Printf("serving the weights of the model %s", model.current.Load().WeightsHash())
			}
		}
	}
}

type classifier struct {
	model    *liveModel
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
	pixels, err := recognize.Pixels(data)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), c.deadline)
	defer cancel()
	switch probabilities, weights, err := c.model.run(ctx, pixels); {
	case err != nil && ctx.Err() != nil:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	default:
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set(weightsHeader, weights)
		if err := json.NewEncoder(w).Encode(recognize.Likeliest(probabilities)); err != nil {
			log.Print(err)
		}
	}
}
