package logapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// HeartbeatInterval is how often a sender shows that it lives.
	HeartbeatInterval = time.Second
	// writeTimeout frees what a stalled reader holds. One that comes back asks again from where it was.
	writeTimeout = time.Minute
	// OwnCause tells sweepd's errors from those of the API server in between.
	OwnCause metav1.CauseType = "Sweepd"
)

// StatusError is an error with an HTTP status.
type StatusError struct {
	Code    int
	Message string
}

func (r *StatusError) Error() string { return r.Message }

// Errorf returns a StatusError.
func Errorf(code int, format string, args ...any) error {
	return &StatusError{Code: code, Message: fmt.Sprintf(format, args...)}
}

// CodeOf returns the status of a StatusError, and zero for other errors.
func CodeOf(err error) int {
	if refusal, ok := errors.AsType[*StatusError](err); ok {
		return refusal.Code
	}
	return 0
}

// WriteError answers with an error, in the API server's own form.
func WriteError(w http.ResponseWriter, err error) {
	code := CodeOf(err)
	if code == 0 {
		code = http.StatusInternalServerError
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(metav1.Status{ // It fails only if the caller has gone.
		TypeMeta: metav1.TypeMeta{Kind: "Status", APIVersion: "v1"},
		Status:   metav1.StatusFailure, Message: err.Error(), Code: int32(code),
		Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: OwnCause}}},
	})
}

// ReadError turns a response that is no success into a StatusError.
func ReadError(response *http.Response) *StatusError {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 8<<10)) // What came is the best message there is.
	var status metav1.Status
	if json.Unmarshal(body, &status) != nil || status.Message == "" {
		status.Message = fmt.Sprintf("%s: %.200s", response.Status, body)
	}
	return &StatusError{Code: response.StatusCode, Message: status.Message}
}

// Answer sends frames to a caller. It is safe for concurrent use.
type Answer struct {
	mu      sync.Mutex
	w       http.ResponseWriter
	control *http.ResponseController
}

// StartAnswer answers with success.
func StartAnswer(w http.ResponseWriter) *Answer {
	w.Header().Set("Content-Type", "application/vnd.sweepd.frames")
	return &Answer{w: w, control: http.NewResponseController(w)}
}

// Write sends at once.
func (a *Answer) Write(frames []byte) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	_ = a.control.SetWriteDeadline(time.Now().Add(writeTimeout)) // Both servers support it.
	n, err := a.w.Write(frames)
	if err != nil {
		return n, err
	}
	return n, a.control.Flush()
}

// Stream runs work, which writes whole frames, with heartbeats in between. It ends the answer if work succeeds.
// The context of work also ends when the caller no longer takes heartbeats.
func (a *Answer) Stream(ctx context.Context, work func(context.Context) error) {
	ctx, cancel := context.WithCancel(ctx)
	var beating sync.WaitGroup
	beating.Go(func() {
		defer cancel()
		a.beat(ctx)
	})
	err := errors.Join(work(ctx), ctx.Err())
	cancel()
	beating.Wait()
	if err == nil {
		_, _ = a.Write(AppendText(nil, KindEnd, "")) // The caller notices its absence.
	}
}

func (a *Answer) beat(ctx context.Context) {
	ticker := time.NewTicker(HeartbeatInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if _, err := a.Write(AppendText(nil, KindHeartbeat, "")); err != nil {
			return
		}
	}
}
