package main

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"testing"
)

func converse(address, lines string) (string, error) {
	connection, err := net.Dial("tcp", address)
	if err != nil {
		return "", err
	}
	_, sendErr := io.WriteString(connection, lines)
	sendErr = errors.Join(sendErr, connection.(*net.TCPConn).CloseWrite())
	replies, err := io.ReadAll(connection)
	return string(replies), errors.Join(sendErr, err, connection.Close())
}

func TestEachUserHasAConversation(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	opening, done := greedy(t), make(chan error)
	go func() { done <- serve(ctx, listener, opening) }()
	questions, want := []string{"hello\nwhy?\n", "tell me a story\n", "a\n/undo\nb\n", "hello\n"}, map[string]string{}
	for _, lines := range questions {
		want[lines] = transcript(t, greedy(t), lines)
	}
	var users sync.WaitGroup
	for _, lines := range questions {
		users.Go(func() {
			if got, err := converse(listener.Addr().String(), lines); err != nil || got != want[lines] {
				t.Errorf("%q got %q, %v; want %q", lines, got, err, want[lines])
			}
		})
	}
	users.Wait()
	stop()
	if err := <-done; err != nil {
		t.Error(err)
	}
}
