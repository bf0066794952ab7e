package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"os"
	"strings"
	"sync"
	"testing"
	"time"
)

// start runs a server until the test ends or stop is called, and returns its address.
func start(t *testing.T, deadline time.Duration) (address string, stop func()) {
	return startWith(t, deadline, "")
}

func startWith(t *testing.T, deadline time.Duration, weightsFile string) (address string, stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- serve(ctx, listener, deadline, weightsFile) }()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	return listener.Addr().String(), stop
}

func drawing(t *testing.T, digit int) *bytes.Reader {
	data, err := os.ReadFile(fmt.Sprintf("../digits/testdata/%d.png", digit))
	if err != nil {
		t.Fatal(err)
	}
	return bytes.NewReader(data)
}

func expect(ctx context.Context, t *testing.T, address string, body io.Reader, status int, text string) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+"/classify", body)
	if err != nil {
		t.Error(err)
		return
	}
	request.Header.Set("Expect", "100-continue")
	response, err := (&http.Transport{DisableKeepAlives: true, ExpectContinueTimeout: time.Minute}).RoundTrip(request)
	if err != nil {
		t.Error(err)
		return
	}
	defer func() { _ = response.Body.Close() }()
	if got, err := io.ReadAll(response.Body); err != nil || response.StatusCode != status || !strings.Contains(string(got), text) {
		t.Errorf("got %s %q, %v; want %d with %q", response.Status, got, err, status, text)
	}
}

func TestConcurrentRequests(t *testing.T) {
	address, _ := start(t, time.Minute)
	var clients sync.WaitGroup
	for i := range 32 {
		digit := []int{0, 2, 3, 7}[i%4]
		body := drawing(t, digit)
		clients.Go(func() { expect(t.Context(), t, address, body, http.StatusOK, fmt.Sprintf(`"digit":%d`, digit)) })
	}
	if response, err := http.Get("http://" + address + "/health"); err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusNoContent {
		t.Errorf("the health check got %v, %v", response, err)
	}
	clients.Wait()
}

func TestBadRequestsAndDeadlines(t *testing.T) {
	address, _ := start(t, 0)
	expect(t.Context(), t, address, strings.NewReader("not a picture"), http.StatusBadRequest, "unusable image")
	expect(t.Context(), t, address, bytes.NewReader(make([]byte, maxBodyBytes+1)), http.StatusRequestEntityTooLarge, "too large")
	expect(t.Context(), t, address, drawing(t, 7), http.StatusServiceUnavailable, "deadline")
}

func TestShutdownFinishesRequestsUnderWay(t *testing.T) {
	address, stop := start(t, time.Minute)
	// The server asks for the body once the handler runs; send it only when it has stopped listening.
	trace := &httptrace.ClientTrace{Got100Continue: func() {
		stop()
		for {
			probe, err := net.Dial("tcp", address)
			if err != nil || probe.Close() != nil {
				return
			}
			time.Sleep(time.Millisecond)
		}
	}}
	expect(httptrace.WithClientTrace(t.Context(), trace), t, address, drawing(t, 7), http.StatusOK, `"digit":7`)
}
