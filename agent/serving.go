package agent

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"github.com/sweepd/sweepd/agent/pods"
	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/limits"
	"github.com/sweepd/sweepd/logapi"
	lognode "github.com/sweepd/sweepd/logapi/node"
	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/logstore/podinfo"
	"github.com/sweepd/sweepd/rotator"
	"github.com/sweepd/sweepd/rotator/readers"
)

// LogAPI says where the agent answers the log API. Without an IP it does not.
type LogAPI struct {
	IP   netip.Addr
	Port uint16
	// MaxStreams is how many containers may be read at once.
	MaxStreams int
}

// servingInputs are all that the records and the endpoint depend on, so other changes of the settings interrupt no reader.
type servingInputs struct {
	archiveDir     string
	archiveMaxSize int64
	// ttl is zero if no record is saved.
	ttl     time.Duration
	uploads bool
	runtime *cri.Client
}

func newServingInputs(settings config.Agent, runtime *cri.Client) servingInputs {
	inputs := servingInputs{archiveDir: settings.Archive.Dir, archiveMaxSize: int64(settings.Archive.MaxSize), runtime: runtime}
	if !settings.ObserveOnly {
		inputs.ttl, inputs.uploads = settings.LongestArchiveTTL(), settings.Bucket.IsOn()
	}
	return inputs
}

// recordAndServe records the node's pods, and answers the log API. Its failures are logged, and never end the agent.
func (s *service) recordAndServe(ctx context.Context, in servingInputs, settings config.Agent) {
	serves := s.logAPI.IP.IsValid()
	if serves && s.api == nil {
		s.log.Error("the log API cannot be served without an API server")
	}
	if s.api == nil || in.ttl == 0 && !serves && !in.uploads {
		return
	}
	records := pods.NewRecorder(pods.RecorderOptions{
		Watch: s.watch, Logs: logdir.Root{Path: s.logsDir}, Archive: archive.At(in.archiveDir).Root, Store: podinfo.At(in.archiveDir),
		TTL: in.ttl, ArchiveMaxSize: in.archiveMaxSize, ReadsOwners: serves, Log: s.log,
		OnChange: func(pod podinfo.Key) { s.rotator.Load().PodChanged(cri.Pod(pod)) },
	})
	s.records.Store(records)
	var recording sync.WaitGroup
	defer recording.Wait()
	recording.Go(func() { records.Run(ctx) })
	if in.ttl > 0 {
		recording.Go(func() { serveRecords(ctx, in.archiveDir, records, s.log) })
	}
	if !serves {
		return
	}
	// Before then, a selector would miss the running pods in silence.
	select {
	case <-records.Synced():
	case <-ctx.Done():
		return
	}

	logs := lognode.New(settings, s.Name, records, in.runtime)
	logs.ArchiveTTL, logs.Candidates = in.ttl, records.Find
	logs.Rates = func() map[logdir.Container]lognode.Watched { return watched(s.rotator.Load().Status().Containers) }
	meter := lognode.NewDiskMeter(lognode.Inventory{Logs: logs.Files.Logs, Archive: logs.Files.Archive, Storage: in.runtime.Storage})
	endpoint, err := lognode.NewEndpoint(lognode.EndpointOptions{
		Node: logs, MaxStreams: s.logAPI.MaxStreams, Log: s.log, Examine: s.findings, MeasureDisk: meter.Measure,
		Trusted: func(ctx context.Context) ([]byte, error) { return s.api.APIServiceCA(ctx, logapi.APIService) },
	})
	if err != nil {
		s.log.Error("could not serve the log API", "err", err)
		return
	}
	endpoint.Run(ctx, netip.AddrPortFrom(s.logAPI.IP, s.logAPI.Port), s.api.AnnotateReport)
}

func watched(containers []rotator.ContainerStatus) map[logdir.Container]lognode.Watched {
	all := map[logdir.Container]lognode.Watched{}
	for _, c := range containers {
		if c.LimitBytes == int64(limits.UnknownSize) {
			c.LimitBytes = 0
		}
		all[logdir.Container{Pod: c.Pod, Name: c.Name}] = lognode.Watched{
			LimitBytes: c.LimitBytes, BytesPerSecond: int64(c.BytesPerSecond), Loud: c.Loud,
			Readers: lognode.Readers{Count: c.Readers, Lagging: c.Lagging, List: listReaders(c.Lags)},
		}
	}
	return all
}

func listReaders(lags map[string]int64) (list logapi.Readers) {
	for name, lag := range lags {
		reader := logapi.Reader{Name: name}
		if name != readers.Unknown {
			reader.LagBytes = &lag
		}
		list = list.With(reader)
	}
	return list
}

func (n *Node) findings(ctx context.Context) (findings []logapi.Finding, err error) {
	report, err := n.Examine(ctx)
	for _, found := range report.Findings {
		findings = append(findings, logapi.Finding{Check: found.Check, Severity: string(found.Severity), Message: found.Message, Remedy: found.Remedy})
	}
	return findings, err
}
