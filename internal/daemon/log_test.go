package daemon

import (
	"errors"
	"io/fs"
	"log/slog"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestARepeatingErrorIsLoggedOnceAMinute(t *testing.T) {
	full := func(i int) error { return &fs.PathError{Op: "write", Path: strconv.Itoa(i), Err: syscall.ENOSPC} }
	for name, test := range map[string]struct {
		log   func(log *slog.Logger, i int)
		lines int
	}{
		"the same":           {func(log *slog.Logger, _ int) { log.Warn("failed", "err", full(0)) }, 3},
		"on another file":    {func(log *slog.Logger, i int) { log.Error("failed", "err", full(i)) }, 3},
		"on ever more files": {func(log *slog.Logger, i int) { log.Error("failed", "err", errors.Join(full(i), full(i+1))) }, 3},
		"for two causes":     {func(log *slog.Logger, i int) { log.Error("failed", "err", syscall.Errno(1+i%2)) }, 6},
		"in two pods":        {func(log *slog.Logger, i int) { log.With("pod", i%2).Error("failed", "err", full(i)) }, 6},
		"not an error":       {func(log *slog.Logger, _ int) { log.Info("done") }, 150},
	} {
		synctest.Test(t, func(t *testing.T) {
			var out strings.Builder
			sink := NewLogSink(&out)
			for i := range 150 {
				test.log(sink.Logger(), i)
				time.Sleep(time.Second)
			}
			if got := strings.Count(out.String(), "\n"); got != test.lines || test.lines == 3 && strings.Count(out.String(), "repeats=59") != 2 {
				t.Errorf("%s: want %d lines that count their repeats, got\n%s", name, test.lines, &out)
			}
		})
	}
}

func TestOldErrorsAreForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sink := NewLogSink(new(strings.Builder))
		for i := range 1000 {
			sink.Logger().Warn("failed", "pod", i)
			time.Sleep(time.Second)
		}
		if len(sink.repeats) > 200 {
			t.Errorf("%d errors are remembered, want only the last three minutes'", len(sink.repeats))
		}
	})
}

func TestSettingsReachLoggersInUse(t *testing.T) {
	var out strings.Builder
	sink := NewLogSink(&out)
	own, library := sink.Logger().With("pod", "a").WithGroup("file"), sink.LibraryLogger()
	for verbosity, want := range map[int][2]bool{0: {false, false}, 1: {true, false}, 4: {true, false}, 5: {true, true}} {
		sink.Configure("json", verbosity)
		out.Reset()
		own.Debug("own", "size", 1)
		library.Debug("library")
		got := [2]bool{strings.Contains(out.String(), `"msg":"own","pod":"a","file.size":1}`), strings.Contains(out.String(), "library")}
		if got != want {
			t.Errorf("verbosity %d: got %q, want own and library lines %v", verbosity, &out, want)
		}
	}
}
