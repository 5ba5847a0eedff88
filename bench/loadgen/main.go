// Command loadgen prints numbered, realistic log lines at a steady rate.
package main

import (
	"flag"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/sweepd/sweepd/test/lines"
)

func main() {
	rate := flag.Float64("rate", 0, "MiB a second, as written to disk; 0 is as fast as the pipe takes it")
	perSecond := flag.Float64("per-second", 0, "lines a second, in place of -rate")
	every := flag.Duration("every", 10*time.Millisecond, "the time between two writes, with -rate")
	duration := flag.Duration("for", 0, "stop printing after this long")
	limit := flag.Int("lines", -1, "stop printing after this many lines")
	early := flag.Int("early", 0, "print this many lines before the start, for readers to attach to")
	exit := flag.Bool("exit", false, "exit after printing, instead of idling")
	control := flag.String("control", "", "`DIR`: start when DIR/start exists, stop when DIR/stop does, then write the count to DIR/printed")
	flag.Parse()

	signalled := func(name string) bool {
		_, err := os.Stat(filepath.Join(*control, name))
		return *control != "" && err == nil
	}
	generator := lines.NewGenerator()
	for range *early {
		if _, err := os.Stdout.Write(generator.Append(nil)); err != nil {
			log.Fatal(err)
		}
	}
	for *control != "" && !signalled("start") {
		time.Sleep(100 * time.Millisecond)
	}

	start, written := time.Now(), 0
	due := func(elapsed time.Duration) bool {
		if *perSecond > 0 {
			return float64(generator.Count) < *perSecond*elapsed.Seconds()
		}
		return *rate == 0 || float64(written) < *rate*(1<<20)*elapsed.Seconds()
	}
	pause := *every
	if *perSecond > 0 {
		pause = time.Duration(float64(time.Second) / *perSecond)
	}
	var batch []byte
	for generator.Count != *limit && (*duration == 0 || time.Since(start) < *duration) && !signalled("stop") {
		batch = batch[:0]
		for elapsed := time.Since(start); len(batch) < 64<<10 && generator.Count != *limit && due(elapsed); {
			before := len(batch)
			batch = generator.Append(batch)
			written += len(batch) - before + lines.RecordOverhead
		}
		if _, err := os.Stdout.Write(batch); err != nil {
			log.Fatal(err)
		}
		if len(batch) < 64<<10 && generator.Count != *limit {
			time.Sleep(pause)
		}
	}

	if *control != "" {
		if err := os.WriteFile(filepath.Join(*control, "printed"), []byte(strconv.Itoa(generator.Count)), 0o644); err != nil {
			log.Fatal(err)
		}
	}
	for !*exit {
		time.Sleep(time.Hour)
	}
}
