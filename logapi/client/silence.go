package client

import (
	"context"
	"errors"
	"io"
	"time"
)

var errSilent = errors.New("the log API has fallen silent")

// watchedBody ends an answer that falls silent. When the machine of a log API replica dies, nothing closes its connections.
type watchedBody struct {
	io.ReadCloser
	limit  time.Duration
	cancel context.CancelFunc
}

func (b watchedBody) Read(p []byte) (int, error) {
	timer := time.AfterFunc(b.limit, b.cancel)
	n, err := b.ReadCloser.Read(p)
	if !timer.Stop() {
		err = errSilent
	}
	return n, err
}

func (b watchedBody) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}
