package logdir

import (
	"errors"
	"fmt"
	"os"
	"testing"
)

// A listing that takes several system calls can miss both forms of a file that is compressed meanwhile.
func TestAListingMissesNoFileThatIsBeingCompressed(t *testing.T) {
	const files = 3000
	dir, err := Root{Path: t.TempDir()}.Open(".")
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	path := func(i int) string { return dir.Path(fmt.Sprintf("0.log.20260102-03040%d_%03d", i/1000, i%1000)) }
	for i := range files {
		if err := os.WriteFile(path(i), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	done := make(chan error, 1)
	go func() {
		var err error
		for i := range files {
			err = errors.Join(err, os.Link(path(i), path(i)+gzipSuffix), os.Remove(path(i)))
		}
		done <- err
	}()
	for len(done) == 0 {
		if run, err := dir.Run("0.log"); len(run.Rotated) != files || err != nil {
			t.Errorf("listed %d of %d files: %v", len(run.Rotated), files, err)
		}
	}
	if err := <-done; err != nil {
		t.Fatal(err)
	}
}
