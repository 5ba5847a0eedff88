// Command otel runs the OpenTelemetry Collector's file input and its container operator, set as the Collector's chart
// sets them. It is a module of its own, which keeps the Collector's dependencies out of sweepd's.
//
// For each entry it prints NAMESPACE POD CONTAINER|LINE.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"

	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/stanza/entry"
	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/stanza/operator"
	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/stanza/operator/helper"
	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/stanza/operator/input/file"
	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/stanza/operator/parser/container"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/otel/metric/noop"
	"go.uber.org/zap"
)

func main() {
	include := flag.String("include", "", "`GLOB` of the files to read")
	exclude := flag.String("exclude", "", "`GLOB` of the files to leave out")
	fromHead := flag.Bool("from-head", false, "read the files of the first poll from their head, and not from their end")
	gzip := flag.Bool("gzip", false, "unpack the files that end in .gz, and take no labels from paths")
	flag.Parse()
	debug.SetGCPercent(800) // The whole Collector has a larger heap, and so collects less often.

	input, parser := file.NewConfig(), container.NewConfig()
	input.Include = []string{*include}
	input.Exclude = strings.Fields(*exclude)
	input.IncludeFilePath = true
	input.IncludeFileName = false
	if *fromHead {
		input.StartAt = "beginning"
	}
	if *gzip {
		input.Compression = "auto"
		parser.AddMetadataFromFilePath = false
	}
	if err := run(input, parser); err != nil {
		log.Fatal(err)
	}
}

// run returns after SIGTERM, once all that was read is printed.
func run(inputConfig *file.Config, parserConfig *container.Config) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	telemetry := component.TelemetrySettings{Logger: zap.NewNop(), MeterProvider: noop.NewMeterProvider()}
	output := helper.NewSynchronousLogEmitter(telemetry, new(printer).print)
	parser, err := parserConfig.Build(telemetry)
	if err != nil {
		return err
	}
	input, err := inputConfig.Build(telemetry)
	if err != nil {
		return err
	}
	if err := errors.Join(connect(parser, output), connect(input, parser)); err != nil {
		return err
	}
	if err := input.Start(nil); err != nil {
		return err
	}
	<-ctx.Done()
	return errors.Join(input.Stop(), parser.Stop())
}

func connect(from, to operator.Operator) error {
	from.SetOutputIDs([]string{to.ID()})
	return from.SetOutputs([]operator.Operator{to})
}

// printer keeps apart the entries of files that are read at the same time.
type printer struct {
	mu     sync.Mutex
	buffer []byte
}

func (p *printer) print(_ context.Context, entries []*entry.Entry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.buffer = p.buffer[:0]
	for _, e := range entries {
		for _, key := range []string{"k8s.namespace.name", "k8s.pod.name", "k8s.container.name"} {
			name, _ := e.Resource[key].(string) // It is absent if the operator rejected the file's path.
			p.buffer = append(append(p.buffer, name...), ' ')
		}
		p.buffer[len(p.buffer)-1] = '|'
		p.buffer = fmt.Appendln(p.buffer, e.Body)
	}
	if _, err := os.Stdout.Write(p.buffer); err != nil {
		log.Fatal(err)
	}
}
