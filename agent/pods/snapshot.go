package pods

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/logstore/podinfo"
)

// snapshotAge is how long a follow may take to learn the labels of a new pod, if the archive is off.
const snapshotAge = 5 * time.Second

// Snapshot answers as a Recorder does, for a command beside the agent. It lists the node's pods only when asked, and writes nothing.
type Snapshot struct {
	store podinfo.Store
	list  func() (*nodeapi.PodList, error)
	find  func(podinfo.Clues) ([]podinfo.Key, bool)

	mu       sync.Mutex
	pods     map[podinfo.Key]podinfo.Pod
	listedAt time.Time
	failure  error
}

// NewSnapshot returns a snapshot of the store, and of the pods that list gives. find is the Find of the store's Recorder.
func NewSnapshot(store podinfo.Store, list func() (*nodeapi.PodList, error), find func(podinfo.Clues) ([]podinfo.Key, bool)) *Snapshot {
	return &Snapshot{store: store, list: list, find: find}
}

// current returns a map that is never changed.
func (s *Snapshot) current() (map[podinfo.Key]podinfo.Pod, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.listedAt) > snapshotAge {
		var list *nodeapi.PodList
		if list, s.failure = s.list(); s.failure == nil {
			s.pods = map[podinfo.Key]podinfo.Pod{}
			for _, pod := range list.Items {
				s.pods[podinfo.Key(pod.Name())] = pod.Info()
			}
		}
		s.listedAt = time.Now()
	}
	return s.pods, s.failure
}

// Failure returns why the node's pods cannot be listed.
func (s *Snapshot) Failure() error {
	_, err := s.current()
	return err
}

// Keys lists the pods that have a record. Some may come twice.
func (s *Snapshot) Keys() ([]podinfo.Key, error) {
	keys, err := s.store.Keys()
	pods, _ := s.current()
	return slices.AppendSeq(keys, maps.Keys(pods)), err
}

// Find returns the pods whose records may fit the clues. Some may come twice. If known is false, only reading them all can tell.
func (s *Snapshot) Find(clues podinfo.Clues) (keys []podinfo.Key, known bool) {
	keys, known = s.find(clues)
	pods, _ := s.current()
	return slices.AppendSeq(keys, maps.Keys(pods)), known
}

// Load returns a pod's record, or fails with fs.ErrNotExist.
func (s *Snapshot) Load(key podinfo.Key) (podinfo.Pod, error) {
	stored, err := s.store.Load(key)
	pods, _ := s.current()
	if pod, exists := pods[key]; exists {
		return pod.WithEarlier(stored), nil
	}
	return stored, err
}
