package main

import (
	"bytes"
	"errors"
	"runtime"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
)

// floor is what the agent's compressor does alone, from memory to memory.
type floor struct {
	level            int
	cpuPerGiB, ratio float64
}

func floorOf(t program.T, load cluster.Load, level int) floor {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	threadCPU := func() time.Duration {
		var spent unix.Timespec
		program.Must(t, unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &spent))
		return time.Duration(spent.Nano())
	}
	writer, err := gzip.NewWriterLevel(nil, level)
	program.Must(t, err)
	var spent time.Duration
	var plain, packed int
	var output bytes.Buffer
	for _, path := range logFiles(t, load) {
		content, _, err := unpack(path)
		program.Must(t, err)
		output.Reset()
		spent -= threadCPU()
		writer.Reset(&output)
		_, err = writer.Write(content)
		program.Must(t, errors.Join(err, writer.Close()))
		spent, plain, packed = spent+threadCPU(), plain+len(content), packed+output.Len()
	}
	return floor{level: level, cpuPerGiB: spent.Seconds() / (mib(int64(plain)) / 1024), ratio: float64(plain) / float64(packed)}
}
