// Command imitation makes the calls on a container's log files that a collector makes, in the same order and at the
// same intervals. It stands in for the collectors that the tests cannot build.
//
// For each record it prints NAMESPACE POD CONTAINER|TEXT, with the labels that the collector would give it.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"
)

type imitation interface {
	// step does a little of what is due at now, and returns how long there is nothing to do.
	step(now time.Time) (idle time.Duration)
	// sleep returns after that long, or sooner if the collector would be woken.
	sleep(time.Duration)
	// close returns what the collector would save for its next start.
	close() checkpoints
}

// config is what an imitation starts with.
type config struct {
	of string
	// live is the container's live file, link the kubelet's link to it, and links a glob of the pod's links.
	live, link, links string
	fromHead          bool
	checkpoints       checkpoints
	output            io.Writer
}

// glob is the usual pattern for the container's directory.
func (c config) glob() string { return filepath.Join(filepath.Dir(c.live), "*.log") }

func newImitation(c config) (imitation, error) {
	switch c.of {
	case "fluent-bit-like":
		return newFluentBit(c)
	case "filebeat":
		return newFilebeat(c), nil
	case "vector":
		return newVector(c), nil
	case "promtail":
		return newPromtail(c), nil
	case "fluentd":
		return newFluentd(c), nil
	case "datadog":
		return newDatadog(c), nil
	case "vlagent":
		return newVLAgent(c), nil
	}
	return nil, fmt.Errorf("no collector is called %q", c.of)
}

func main() {
	c := config{checkpoints: checkpoints{}, output: os.Stdout}
	flag.StringVar(&c.of, "of", "", "the collector's `NAME`")
	flag.StringVar(&c.live, "live", "", "`PATH` of the container's live file")
	flag.StringVar(&c.link, "link", "", "`PATH` of the kubelet's link to it")
	flag.StringVar(&c.links, "links", "", "`GLOB` of the pod's links")
	flag.BoolVar(&c.fromHead, "from-head", false, "read the files of the first scan from their head, even if the collector would not")
	saved := flag.String("checkpoints", "", "`FILE` that keeps the offsets from SIGTERM to the next start")
	speed := flag.Float64("speed", 1, "divides all intervals")
	flag.Parse()
	if err := run(c, *saved, *speed); err != nil {
		log.Fatal(err)
	}
}

// longestSleep is how soon an idle imitation notices SIGTERM.
const longestSleep = 250 * time.Millisecond

func run(c config, saved string, speed float64) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	text, err := os.ReadFile(saved)
	if err == nil {
		err = json.Unmarshal(text, &c.checkpoints)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	collector, err := newImitation(c)
	if err != nil {
		return err
	}
	for start := time.Now(); ctx.Err() == nil; {
		now := start.Add(time.Duration(float64(time.Since(start)) * speed))
		if idle := collector.step(now); idle > 0 {
			collector.sleep(min(time.Duration(float64(idle)/speed), longestSleep))
		}
	}
	if text, err = json.Marshal(collector.close()); err != nil {
		return err
	}
	return os.WriteFile(saved, text, 0o644)
}
