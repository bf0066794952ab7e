//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/onnxc/onnxc"
	"github.com/onnxc/onnxc/examples/digits/recognize"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// version is a model, and what it makes of a drawn 7.
type version struct {
	path, hash string
	digit      int
}

// versions returns the example's model, and one whose last layer has the digits in reverse order.
func versions(t *testing.T) [2]version {
	const original = "../digits/digits.onnx"
	model, err := onnx.Load(original)
	if err != nil {
		t.Fatal(err)
	}
	for _, weights := range model.Graph.Initializers {
		if weights.Tensor.Elem == ir.Float32 && len(weights.Tensor.Shape) > 0 && weights.Tensor.Shape[0] == 10 {
			values := ir.Data[float32](weights.Tensor)
			rows := slices.Collect(slices.Chunk(values, len(values)/10))
			slices.Reverse(rows)
			copy(values, slices.Concat(rows...))
		}
	}
	path := filepath.Join(t.TempDir(), "reversed.onnx")
	if _, err := onnx.Save(model, path, false); err != nil {
		t.Fatal(err)
	}
	reversed, err := onnx.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return [2]version{{original, model.SourceHash, 7}, {path, reversed.SourceHash, 2}}
}

// classify returns which weights answered, or an error unless the answer is theirs.
func classify(client *http.Client, address string, picture []byte, known [2]version) (hash string, err error) {
	response, err := client.Post("http://"+address+"/classify", "image/png", bytes.NewReader(picture))
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	var guess recognize.Guess
	if err := json.NewDecoder(response.Body).Decode(&guess); err != nil || response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("status %s, %v", response.Status, err)
	}
	hash = response.Header.Get(weightsHeader)
	if !slices.ContainsFunc(known[:], func(v version) bool { return v.hash == hash && v.digit == guess.Digit }) {
		return "", fmt.Errorf("the weights %q give %+v", hash, guess)
	}
	return hash, nil
}

// logLines passes on what the server logs.
type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

// hangUp sends the signal, and checks what the server says once it has acted on it.
func (l logLines) hangUp(t *testing.T, want string) {
	t.Helper()
	if err := syscall.Kill(os.Getpid(), syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	select {
	case line := <-l:
		if !strings.Contains(line, want) {
			t.Fatalf("the server logs %q, want %q", line, want)
		}
	case <-time.After(time.Minute):
		t.Fatal("the server ignores the signal")
	}
}

func TestWeightsAreReplacedUnderLoad(t *testing.T) {
	const clients, swaps = 8, 6
	known, file := versions(t), filepath.Join(t.TempDir(), "weights.bin")
	publish := func(v version) {
		if err := onnxc.WriteWeights(v.path, onnxc.WeightsOptions{For: "digitnet", Out: file}); err != nil {
			t.Fatalf("%v; go generate makes the package again", err)
		}
	}
	publish(known[0])
	logged := make(logLines, swaps)
	log.SetOutput(logged)
	defer log.SetOutput(os.Stderr)
	address, _ := startWith(t, time.Minute, file)
	picture, err := io.ReadAll(drawing(t, 7))
	if err != nil {
		t.Fatal(err)
	}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients + 1}}
	defer client.CloseIdleConnections()
	expectWeights := func(v version) {
		if hash, err := classify(client, address, picture, known); err != nil || hash != v.hash {
			t.Errorf("got the weights %q, %v; want those of %s", hash, err, v.path)
		}
	}
	expectWeights(known[0])

	var load sync.WaitGroup
	defer load.Wait()
	done := make(chan struct{})
	defer close(done)
	for range clients {
		load.Go(func() {
			for {
				if _, err := classify(client, address, picture, known); err != nil {
					t.Error(err)
					return
				}
				select {
				case <-done:
					return
				default:
				}
			}
		})
	}
	for i := 1; i <= swaps; i++ {
		publish(known[i%2])
		logged.hangUp(t, known[i%2].hash)
		expectWeights(known[i%2])
	}

	if err := errors.Join(os.Remove(file), os.WriteFile(file, []byte("not weights"), 0o666)); err != nil {
		t.Fatal(err)
	}
	logged.hangUp(t, "is not a file of onnxc weights")
	expectWeights(known[swaps%2])
}
