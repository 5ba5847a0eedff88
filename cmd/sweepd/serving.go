package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/agent/recorder"
	"github.com/sweepd/sweepd/cmd/internal/cli"
	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/logapi"
	lognode "github.com/sweepd/sweepd/logapi/node"
	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/logstore/podinfo"
	"github.com/sweepd/sweepd/rotator"
)

type servingFlags struct {
	ip         netip.Addr
	port       uint16
	maxStreams int
}

func addServingFlags(command *cobra.Command) *servingFlags {
	f, flags := &servingFlags{}, command.Flags()
	flags.TextVar(&f.ip, "log-api-ip", netip.Addr{}, "serve logs to the log API on this `IP` of the pod (default none)")
	flags.Uint16Var(&f.port, "log-api-port", 9764, "the `PORT` for that")
	flags.IntVar(&f.maxStreams, "log-api-max-streams", 32, "`COUNT` of containers that the log API may read at once")
	return f
}

// serving records the node's pods, and answers the log API. Its failures are logged, and never end the agent.
type serving struct {
	flags   servingFlags
	node    string
	log     *slog.Logger
	examine func(context.Context) ([]logapi.Finding, error)
	// api is nil if the agent has no API server.
	api *nodeapi.Client

	// applied is what it runs under, and stopRun ends that. Calls of apply and stop must not overlap.
	applied servingInputs
	stopRun func()
}

func newServing(flags servingFlags, node *nodeFlags, member membership, log *slog.Logger, metrics *nodeapi.Metrics) (*serving, error) {
	s := &serving{flags: flags, node: member.nodeName, log: log, examine: node.findings, stopRun: func() {}}
	if member.api != nil {
		s.api, _ = nodeapi.New(member.api, member.nodeName, log, metrics) // The collector logs the same failure.
	}
	var err error
	switch {
	case !flags.ip.IsValid():
	case flags.ip.IsUnspecified() || flags.maxStreams < 1:
		err = cli.Usage(errors.New("--log-api-ip must be an address that the log API can reach, and --log-api-max-streams 1 or more"))
	case s.api == nil:
		log.Error("the log API cannot be served without an API server")
	}
	return s, err
}

// servingInputs are all that serving depends on, so other changes of the settings interrupt no reader.
type servingInputs struct {
	logsDir, archiveDir string
	// ttl is zero if the archive is off.
	ttl     time.Duration
	runtime *cri.Client
}

func (s *serving) inputs(settings config.Agent, runtime *cri.Client) servingInputs {
	inputs := servingInputs{logsDir: settings.PodLogsDir, archiveDir: settings.Archive.Dir, runtime: runtime}
	// With all three off, the chart grants no right to pods.
	readsPods := s.flags.ip.IsValid() || settings.GC.Interval > 0 || settings.Report.Interval > 0
	if readsPods && !settings.ObserveOnly {
		inputs.ttl = settings.LongestArchiveTTL()
	}
	return inputs
}

// apply starts serving, or starts it anew if the settings call for that.
func (s *serving) apply(settings config.Agent, runtime *cri.Client, status func() rotator.Status) {
	inputs := s.inputs(settings, runtime)
	if inputs == s.applied {
		return
	}
	s.stop()
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { s.run(ctx, settings, runtime, status) })
	s.applied = inputs
	s.stopRun = func() {
		cancel()
		running.Wait()
	}
}

func (s *serving) stop() {
	s.stopRun()
	s.applied = servingInputs{}
}

// run returns at once if there is nothing to record or to serve.
func (s *serving) run(ctx context.Context, settings config.Agent, runtime *cri.Client, status func() rotator.Status) {
	in, serves := s.inputs(settings, runtime), s.flags.ip.IsValid()
	if s.api == nil || in.ttl == 0 && !serves {
		return
	}
	options := recorder.Options{
		API: s.api, Logs: logdir.Root{Path: in.logsDir}, Archive: archive.At(in.archiveDir).Root, Store: podinfo.At(in.archiveDir),
		TTL: in.ttl, ReadsJobs: serves, Log: s.log,
	}
	records := recorder.New(options)
	var recording sync.WaitGroup
	defer recording.Wait()
	recording.Go(func() { records.Run(ctx) })
	if !serves {
		return
	}
	// Before then, a selector would miss the running pods in silence.
	select {
	case <-records.Synced():
	case <-ctx.Done():
		return
	}
	node := localNode(settings, s.node, records, runtime)
	node.ArchiveTTL = in.ttl
	node.Rates = func() map[logdir.Container]lognode.Rate { return ratesOf(status()) }
	meter := lognode.NewDiskMeter(lognode.Inventory{Logs: node.Files.Logs, Archive: node.Files.Archive, Storage: runtime.Storage})
	e, err := lognode.NewEndpoint(lognode.EndpointOptions{
		Node: node, MaxStreams: s.flags.maxStreams, Log: s.log,
		Examine: s.examine, MeasureDisk: meter.Measure,
		Trusted: func(ctx context.Context) ([]byte, error) { return s.api.APIServiceCA(ctx, logapi.APIService) },
	})
	if err != nil {
		s.log.Error("could not serve the log API", "err", err)
		return
	}
	e.Run(ctx, netip.AddrPortFrom(s.flags.ip, s.flags.port), s.api.AnnotateReport)
}

func ratesOf(status rotator.Status) map[logdir.Container]lognode.Rate {
	rates := map[logdir.Container]lognode.Rate{}
	for _, c := range status.Containers {
		rates[logdir.Container{Pod: c.Pod, Name: c.Name}] = lognode.Rate{BytesPerSecond: int64(c.BytesPerSecond), Loud: c.Loud}
	}
	return rates
}

// findings runs `sweepd doctor`.
func (f *nodeFlags) findings(ctx context.Context) (findings []logapi.Finding, err error) {
	report, err := examine(ctx, f)
	for _, found := range report.Findings {
		findings = append(findings, logapi.Finding{Check: found.Check, Severity: string(found.Severity), Message: found.Message, Remedy: found.Remedy})
	}
	return findings, err
}

// podRecords is for a command that runs beside the agent.
func (f *nodeFlags) podRecords(ctx context.Context, settings config.Agent) *recorder.Snapshot {
	return recorder.NewSnapshot(podinfo.At(settings.Archive.Dir), func() ([]podinfo.Pod, error) {
		api, err := f.quietAPI()
		if err != nil {
			return nil, fmt.Errorf("the API server: %w", err)
		}
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		return api.ListPodInfo(ctx)
	})
}
