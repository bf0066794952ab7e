package main

import (
	"context"
	"errors"
	"log"
	"net"
	"sync"
)

// serve holds a conversation on each connection, until ctx ends. Each starts from a copy of opening,
// and steps on its own goroutine: the Model combines the steps of those that reply at the same time.
func serve(ctx context.Context, listener net.Listener, opening *conversation) error {
	var users sync.WaitGroup
	defer users.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	closeOnEnd := func(close func() error) (stop func() bool) {
		return context.AfterFunc(ctx, func() { _ = close() }) // whoever is using it gets the error
	}
	closeOnEnd(listener.Close)
	for {
		connection, err := listener.Accept()
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		c := opening.fork()
		users.Go(func() {
			defer closeOnEnd(connection.Close)()
			err := talk(c, connection, connection, func() (context.Context, context.CancelFunc) { return context.WithCancel(ctx) })
			if err := errors.Join(err, connection.Close()); err != nil && ctx.Err() == nil {
				log.Printf("%s: %v", connection.RemoteAddr(), err)
			}
		})
	}
}
