package pods

import (
	"context"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/logstore/podinfo"
)

// RecorderOptions are what a Recorder needs.
type RecorderOptions struct {
	Watch         *Watch
	Logs, Archive logdir.Root
	Store         podinfo.Store
	// TTL is the archive's. With zero, nothing is written or removed.
	TTL            time.Duration
	ArchiveMaxSize int64
	// ReadsOwners is set if the agent may get workloads.
	ReadsOwners bool
	Log         *slog.Logger
	// OnChange, if set, is called when a record has changed. It must not block, or call the Recorder.
	OnChange func(podinfo.Key)
}

// Recorder answers for the records of the node's pods, and saves them in the archive. It is safe for concurrent use.
type Recorder struct {
	options RecorderOptions
	// index covers the store, unless the recorder writes nothing: another agent may then be writing.
	index *podinfo.Index
	// synced is closed once the pods have been listed.
	synced     chan struct{}
	markSynced func()
	changed    chan struct{}

	mu   sync.Mutex
	pods map[podinfo.Key]podinfo.Pod
	// unsaved has the pods that have changed, and ownerless those whose workload has yet to be asked for its owner.
	unsaved, ownerless map[podinfo.Key]bool
}

// NewRecorder returns a recorder that knows only the store until it is run.
func NewRecorder(options RecorderOptions) *Recorder {
	synced := make(chan struct{})
	return &Recorder{
		options: options, index: podinfo.NewIndex(options.Store),
		synced: synced, markSynced: sync.OnceFunc(func() { close(synced) }), changed: make(chan struct{}, 1),
		pods: map[podinfo.Key]podinfo.Pod{}, unsaved: map[podinfo.Key]bool{}, ownerless: map[podinfo.Key]bool{},
	}
}

// Synced is closed once the recorder knows the node's pods.
func (r *Recorder) Synced() <-chan struct{} { return r.synced }

// Run follows the node's pods until ctx ends.
func (r *Recorder) Run(ctx context.Context) {
	r.options.Watch.sendRecordsTo(r)
	ticker := time.NewTicker(time.Minute)
	defer ticker.Stop()
	if r.options.TTL > 0 {
		_, _ = r.index.List() // Pruning lists again, and reports a failure.
	}
	for ctx.Err() == nil {
		r.readIndex(ctx)
		select {
		case <-ctx.Done():
		case <-r.changed:
		case now := <-ticker.C:
			r.prune(now)
		}
		r.save()
		r.askOwners(ctx)
	}
	r.options.Watch.sendRecordsTo(nil)
	r.save()
}

// readIndex reads for a moment only, since records wait to be saved meanwhile.
func (r *Recorder) readIndex(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	if !r.index.Read(ctx) {
		r.wake()
	}
}

// Find returns the pods whose records may fit the clues. Some may come twice. If known is false, only reading them all can tell.
func (r *Recorder) Find(clues podinfo.Clues) (keys []podinfo.Key, known bool) {
	// Memory comes first, since a record leaves it only for the index.
	r.mu.Lock()
	inMemory := slices.Collect(maps.Keys(r.pods))
	r.mu.Unlock()
	keys, known = r.index.Find(clues)
	return append(keys, inMemory...), known
}

// Load returns a pod's record, or fails with fs.ErrNotExist.
func (r *Recorder) Load(key podinfo.Key) (podinfo.Pod, error) {
	r.mu.Lock()
	pod, known := r.pods[key]
	r.mu.Unlock()
	if known {
		return pod, nil
	}
	return r.options.Store.Load(key)
}

// Keys lists the pods that have a record. Some may come twice.
func (r *Recorder) Keys() ([]podinfo.Key, error) {
	keys, err := r.options.Store.Keys()
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.AppendSeq(keys, maps.Keys(r.pods)), err
}

func (r *Recorder) set(pod podinfo.Pod) {
	key := pod.Key()
	stored, _ := r.Load(key) // A pod that is new has no record, and a damaged one is replaced.
	r.mu.Lock()
	defer r.mu.Unlock()
	earlier, known := r.pods[key]
	if !known {
		earlier = stored
	}
	pod = pod.WithEarlier(earlier)
	r.pods[key] = pod
	if _, canAsk := topWorkload(pod.Owners); canAsk && r.options.ReadsOwners && (!known || !slices.Equal(pod.Owners, earlier.Owners)) {
		r.ownerless[key] = true
	} else if reflect.DeepEqual(pod, earlier) {
		return
	}
	r.touch(key)
}

// touch needs the lock.
func (r *Recorder) touch(key podinfo.Key) {
	r.unsaved[key] = true
	if r.options.OnChange != nil {
		r.options.OnChange(key)
	}
	r.wake()
}

func (r *Recorder) wake() {
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

func (r *Recorder) delete(pod podinfo.Pod) {
	pod.Deleted = time.Now().UTC().Truncate(time.Second)
	r.set(pod)
}

// replace takes all the pods, at first and after the watch has missed changes.
func (r *Recorder) replace(pods []podinfo.Pod) {
	r.mu.Lock()
	gone := maps.Clone(r.pods)
	r.mu.Unlock()
	for _, pod := range pods {
		r.set(pod)
		delete(gone, pod.Key())
	}
	for _, pod := range gone {
		if pod.Deleted.IsZero() {
			r.delete(pod)
		}
	}
	r.markSynced()
}

// take empties a set of pods.
func (r *Recorder) take(set map[podinfo.Key]bool) (pods []podinfo.Pod) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key := range set {
		if pod, known := r.pods[key]; known {
			pods = append(pods, pod)
		}
	}
	clear(set)
	return pods
}

// putBack leaves a pod for the next pass.
func (r *Recorder) putBack(set map[podinfo.Key]bool, key podinfo.Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	set[key] = true
}

func (r *Recorder) save() {
	for _, pod := range r.take(r.unsaved) {
		if r.options.TTL == 0 {
			continue
		}
		if err := r.index.Save(pod); err != nil {
			r.options.Log.Warn("could not record a pod's labels, owners and exit codes in the archive", "err", err)
			r.putBack(r.unsaved, pod.Key())
		}
	}
}

// topWorkload returns the kind of the topmost owner, if that is a workload which the agent may ask for its own owner.
func topWorkload(owners []podinfo.Owner) (podinfo.Kind, bool) {
	if len(owners) == 0 || len(owners) >= nodeapi.MaxOwners {
		return podinfo.Kind{}, false
	}
	kind, ok := podinfo.KindNamed(owners[len(owners)-1].Kind)
	return kind, ok && kind.Resource.Group != ""
}

// askOwners finds the owners that no name tells: the CronJob of a Job that was started by hand, or an operator's object.
func (r *Recorder) askOwners(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second) // Records wait to be saved meanwhile.
	defer cancel()
	type workload struct {
		namespace string
		podinfo.Owner
	}
	answers := map[workload][]podinfo.Owner{}
	for _, pod := range r.take(r.ownerless) {
		owners := pod.Owners
		for kind, ok := topWorkload(owners); ok; kind, ok = topWorkload(owners) {
			top := workload{pod.Namespace, owners[len(owners)-1]}
			above, asked := answers[top]
			if !asked {
				var err error
				above, err = r.options.Watch.api.OwnersOf(ctx, pod.Namespace, kind, top.Name)
				if err != nil && !nodeapi.IsRefusal(err) {
					r.putBack(r.ownerless, pod.Key())
					break
				}
				answers[top] = above
			}
			if len(above) == 0 {
				break
			}
			owners = slices.Concat(owners, above)
		}
		if len(owners) > len(pod.Owners) {
			r.setOwners(pod.Key(), owners)
		}
	}
}

func (r *Recorder) setOwners(key podinfo.Key, owners []podinfo.Owner) {
	r.mu.Lock()
	defer r.mu.Unlock()
	pod := r.pods[key]
	pod.Owners = owners
	r.pods[key] = pod
	r.touch(key)
}
