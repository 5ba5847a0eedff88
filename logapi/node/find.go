// Package node answers from a node's own files: for the log API, through the agent's TLS endpoint, and for `sweepd logs` and `sweepd status`.
package node

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/history"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/logstore/podinfo"
)

// Records tell what the files do not.
type Records interface {
	Keys() ([]podinfo.Key, error)
	// Load fails with fs.ErrNotExist if the pod has no record.
	Load(podinfo.Key) (podinfo.Pod, error)
}

// Node is a logapi.Source.
type Node struct {
	Name    string
	Files   history.Node
	Records Records
	// Candidates returns the records that may fit the clues, if it knows. It may be nil.
	Candidates func(podinfo.Clues) (keys []podinfo.Key, known bool)
	// ArchiveTTL is zero if the archive is off.
	ArchiveTTL time.Duration
	// Exited tells whether a run is over.
	Exited func(context.Context, history.Run) bool
	// Rates covers the running containers. It may be nil.
	Rates func() map[logdir.Container]Watched
	// Limits bound what reading costs. They may be zero.
	Limits history.Limits
}

// Find implements logapi.Source.
func (n Node) Find(ctx context.Context, selection logapi.Selection) (found logapi.Found, err error) {
	found.Summary, err = n.EachPod(ctx, selection, func(pod *logapi.Pod) error {
		if pod != nil {
			found.Pods = append(found.Pods, *pod)
		}
		return nil
	})
	return found, err
}

// EachPod calls visit with each pod of the selection, and with nil for each that it has looked at in vain.
func (n Node) EachPod(ctx context.Context, selection logapi.Selection, visit func(*logapi.Pod) error) (logapi.Summary, error) {
	summary := logapi.Summary{Answered: 1, ArchiveTTL: n.ArchiveTTL}
	if n.ArchiveTTL == 0 {
		summary.WithoutArchive = 1
	}
	var rates map[logdir.Container]Watched
	if n.Rates != nil {
		rates = n.Rates()
	}
	matches := selection.RecordMatcher()
	keys, failure := n.keys(selection, matches(podinfo.Pod{}))
	for _, key := range keys {
		var pod *logapi.Pod
		var podErr error
		if err := n.Limits.InTurn(ctx, func() { pod, podErr = n.describe(key, matches, rates) }); err != nil {
			return summary, err
		}
		if err := visit(pod); err != nil {
			return summary, err
		}
		failure = cmp.Or(failure, podErr)
	}
	if failure != nil {
		summary.Problems = []logapi.Problem{{Node: n.Name, Message: clip.Message(withoutPath(failure))}}
	}
	return summary, nil
}

// withoutPath keeps a pod's name out of a message: it may be one that the caller is not to see.
func withoutPath(err error) string {
	const what = "some pods' logs or records cannot be read"
	if errors.Is(err, history.ErrSymlinks) {
		return history.ErrSymlinks.Error()
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return what + ": " + failure.Err.Error()
	}
	return what
}

// keys lists the pods that may match, each once. withUnrecorded is false if only a pod with a record can.
func (n Node) keys(selection logapi.Selection, withUnrecorded bool) ([]podinfo.Key, error) {
	keys, recordsErr := n.recordKeys(selection)
	present, presentErr := n.Files.Logs.Pods()
	var archived []cri.Pod
	var archivedErr error
	if withUnrecorded {
		archived, archivedErr = n.Files.Archive.Root.Pods()
	}
	for _, pod := range slices.Concat(present, archived) {
		keys = append(keys, podinfo.Key(pod))
	}
	keys = slices.DeleteFunc(keys, func(key podinfo.Key) bool { return !selection.MatchesName(key.Namespace, key.Name) })
	slices.SortFunc(keys, func(a, b podinfo.Key) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.UID, b.UID))
	})
	return slices.Compact(keys), errors.Join(recordsErr, presentErr, archivedErr)
}

func (n Node) recordKeys(selection logapi.Selection) ([]podinfo.Key, error) {
	if n.Candidates != nil {
		if keys, known := n.Candidates(selection.Clues()); known {
			return keys, nil
		}
	}
	return n.Records.Keys()
}

// describe returns nil for a pod that does not match, or has nothing to show. With an error comes what could be read.
func (n Node) describe(key podinfo.Key, matches func(podinfo.Pod) bool, rates map[logdir.Container]Watched) (*logapi.Pod, error) {
	info, recordErr := n.Records.Load(key)
	if recordErr = logdir.IgnoreGone(recordErr); !matches(info) {
		return nil, recordErr
	}
	pod := &logapi.Pod{
		Namespace: key.Namespace, Name: key.Name, UID: key.UID, Node: n.Name,
		Created: info.Created, Deleted: info.Deleted, Labels: info.Labels, Owners: info.Owners, DefaultContainer: info.DefaultContainer,
		Cause: info.Cause,
	}
	names, failures := n.containerNames(cri.Pod(key), info)
	var all []history.Stock
	for _, name := range names {
		id := logdir.Container{Pod: cri.Pod(key), Name: name}
		stocks, err := n.Files.Stocks(id)
		all, failures = append(all, stocks...), errors.Join(failures, err)
		recorded := info.Container(name)
		pod.Containers = append(pod.Containers, logapi.Container{
			Name: name, Waiting: recorded.Waiting, BytesPerSecond: rates[id].BytesPerSecond, Loud: rates[id].Loud, Readers: rates[id].Readers.List,
			MayRun: recorded.MayRun && info.Deleted.IsZero(), Cause: recorded.Cause, Runs: runsOf(recorded, stocks),
		})
	}
	completeFromFiles(pod, all)

	hasNews := func(c logapi.Container) bool { return len(c.Runs) > 0 || c.MayRun || c.Cause != "" }
	known := pod.Cause != "" || slices.ContainsFunc(pod.Containers, hasNews)
	expired := !pod.Deleted.IsZero() && time.Since(pod.Deleted) > n.ArchiveTTL
	if len(all) == 0 && (!known || expired) {
		pod = nil
	}
	return pod, errors.Join(recordErr, failures)
}

func (n Node) containerNames(pod cri.Pod, info podinfo.Pod) ([]string, error) {
	var names []string
	for _, container := range info.Containers {
		names = append(names, container.Name)
	}
	present, presentErr := n.Files.Logs.Subdirectories(logdir.PodDir(pod))
	archived, archivedErr := n.Files.Archive.Root.Subdirectories(logdir.PodDir(pod))
	for _, name := range slices.Concat(present, archived) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, errors.Join(presentErr, archivedErr)
}

// completeFromFiles fills in the times of a pod that has no record, or was deleted while no agent ran.
func completeFromFiles(pod *logapi.Pod, stocks []history.Stock) {
	recorded := !pod.Created.IsZero()
	var ended time.Time
	onNode := false
	for _, stock := range stocks {
		if !recorded && !stock.Oldest.IsZero() && (pod.Created.IsZero() || stock.Oldest.Before(pod.Created)) {
			pod.Created = stock.Oldest
		}
		if onNode = onNode || stock.Ended.IsZero(); stock.Ended.After(ended) {
			ended = stock.Ended
		}
	}
	awaitsRestart := slices.ContainsFunc(pod.Containers, func(c logapi.Container) bool { return c.Waiting })
	if !onNode && !awaitsRestart {
		pod.Deleted = cmp.Or(pod.Deleted, ended)
	}
}

// runsOf joins what the record and the files say of a container's runs.
func runsOf(recorded podinfo.Container, stocks []history.Stock) []logapi.Run {
	// silentStart is longer than most programs take to print their first line.
	const silentStart = 10 * time.Second
	runs := []logapi.Run{}
	for _, stock := range stocks {
		run := logapi.Run{
			Run: recorded.Run(stock.Attempt), Files: stock.Files, DiskBytes: stock.Bytes, Oldest: stock.Oldest, Newest: stock.Newest,
		}
		if stock.Dropped {
			run.Dropped = logapi.DroppedSurely
		} else if stock.Files > 1 && !run.Started.IsZero() && run.Oldest.Sub(run.Started) > silentStart {
			run.Dropped = logapi.DroppedPerhaps
		}
		runs = append(runs, run)
	}
	for _, run := range recorded.Runs {
		if !slices.ContainsFunc(stocks, func(s history.Stock) bool { return s.Attempt == run.Attempt }) {
			at := slices.IndexFunc(runs, func(r logapi.Run) bool { return r.Attempt > run.Attempt })
			if at < 0 {
				at = len(runs)
			}
			runs = slices.Insert(runs, at, logapi.Run{Run: run})
		}
	}
	return runs
}
