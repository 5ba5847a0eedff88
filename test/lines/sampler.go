package lines

import (
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/sweepd/sweepd/test/program"
)

const samplePeriod = 50 * time.Millisecond

// Usage is the size of a container's log directory.
type Usage struct {
	// Total is the sum of its files' sizes, each inode once, less the holes of catch-up files.
	Total int64
	// Largest is the size of the largest live or rotated file that is not compressed.
	Largest int64
}

var (
	// catchUpName is a run's number with zeros before it.
	catchUpName = regexp.MustCompile(`^0\d+\.log$`)
	// catchUpState is where the agent notes what a run's collector is owed.
	catchUpState = regexp.MustCompile(`^\.catch-up-\d+$`)
)

// CatchUpFiles returns the names of the catch-up files in a container's log directory.
func CatchUpFiles(dir string) (names []string) {
	entries, _ := os.ReadDir(dir) // A directory that is gone has none.
	for _, entry := range entries {
		if catchUpName.MatchString(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names
}

// UsageOf measures a directory. It opens none of the files, so it does not pass for a reader.
func UsageOf(dir string) (usage Usage) {
	entries, _ := os.ReadDir(dir) // A directory that is gone takes nothing.
	counted := map[uint64]bool{}
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			continue // It was renamed or removed since the listing.
		}
		stat, size := info.Sys().(*syscall.Stat_t), info.Size()
		if catchUpName.MatchString(entry.Name()) {
			size = min(size, stat.Blocks*512)
		} else if !strings.HasSuffix(entry.Name(), ".gz") {
			usage.Largest = max(usage.Largest, size)
		}
		if !counted[stat.Ino] {
			counted[stat.Ino] = true
			usage.Total += size
		}
	}
	return usage
}

// Sampler measures a directory every 50 ms until the test ends.
type Sampler struct {
	mu   sync.Mutex
	peak Usage
}

// Sample starts a Sampler.
func Sample(t program.T, dir string) *Sampler {
	s, stop := &Sampler{}, make(chan struct{})
	t.Cleanup(func() { close(stop) })
	go func() {
		for tick := time.Tick(samplePeriod); ; {
			s.add(UsageOf(dir))
			select {
			case <-tick:
			case <-stop:
				return
			}
		}
	}()
	return s
}

func (s *Sampler) add(usage Usage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.peak = Usage{Total: max(s.peak.Total, usage.Total), Largest: max(s.peak.Largest, usage.Largest)}
}

// Peak returns the highest figures so far.
func (s *Sampler) Peak() Usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.peak
}
