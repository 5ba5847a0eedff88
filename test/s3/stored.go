package s3

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/minio/minio-go/v7"

	"github.com/sweepd/sweepd/logstore/bucket"
	"github.com/sweepd/sweepd/logstore/podinfo"
	"github.com/sweepd/sweepd/logstore/record"
	"github.com/sweepd/sweepd/test/lines"
)

// Pack is a pack that was fetched whole.
type Pack struct {
	Key     bucket.PackKey
	Content []byte
	Footer  *bucket.Footer
}

// Packs are those of one cluster, oldest first.
type Packs []Pack

// Packs fetches a cluster's packs around the proxy. root is PREFIX/v1/CLUSTER/.
func (s *Server) Packs(root string) (packs Packs, err error) {
	ctx := context.Background()
	for object := range s.Direct.ListObjectsIter(ctx, Bucket, minio.ListObjectsOptions{Prefix: root + bucket.PacksPrefix, Recursive: true}) {
		if object.Err != nil {
			return nil, object.Err
		}
		key, isPack := bucket.ParsePackKey(object.Key[len(root):])
		if !isPack {
			return nil, fmt.Errorf("%s is not a pack's key", object.Key)
		}
		body, err := s.Direct.GetObject(ctx, Bucket, object.Key, minio.GetObjectOptions{})
		if err != nil {
			return nil, err
		}
		content, err := io.ReadAll(body)
		footer, footerErr := bucket.ReadFooter(bytes.NewReader(content), int64(len(content)))
		if err := errors.Join(err, body.Close(), footerErr); err != nil {
			return nil, fmt.Errorf("%s: %w", object.Key, err)
		}
		packs = append(packs, Pack{Key: key, Content: content, Footer: footer})
	}
	// The keys of one second are in no order.
	slices.SortStableFunc(packs, func(a, b Pack) int { return a.Footer.Sealed.Compare(b.Footer.Sealed) })
	return packs, nil
}

// Stored is what packs have of a pod with one run.
type Stored struct {
	lines.Tally
	// Bytes is the size of its records, each counted once, and Gaps how often the packs say that some are missing.
	Bytes  int64
	Gaps   int
	Ended  bool
	Record podinfo.Pod
}

// Of joins a pod's members as a reader would.
func (p Packs) Of(pod string) (stored Stored, err error) {
	var members []bucket.Member
	var contents [][]byte
	for _, pack := range p {
		for _, run := range pack.Footer.Runs {
			if pack.Footer.Pods[run.Pod].Name != pod {
				continue
			}
			stored.Ended, stored.Record = stored.Ended || run.Ended, pack.Footer.Pods[run.Pod]
			for _, m := range run.Members {
				members, contents = append(members, m), append(contents, pack.Content[m.Offset:m.Offset+m.Size])
			}
		}
	}
	for _, part := range bucket.Join(members) {
		records, err := members[part.Index].Records(contents[part.Index])
		if err != nil {
			return stored, err
		}
		if !part.Continues {
			stored.Gaps++
		}
		stored.Bytes += int64(len(records)) - part.Skip
		for line := range bytes.Lines(records[part.Skip:]) {
			parsed, _ := record.Parse(line) // The tally reports a line that is lost here.
			if parsed.Partial {
				parsed.Text = bytes.TrimSuffix(parsed.Text, []byte("\n"))
			}
			_, _ = stored.Write(parsed.Text)
		}
	}
	return stored, nil
}

// Whole returns an error unless the packs have a pod's lines 1 to count, each once, and tell of no gap.
func (p Packs) Whole(pod string, count int) error {
	stored, err := p.Of(pod)
	if err == nil && stored.Gaps > 0 {
		err = fmt.Errorf("the packs tell of %d gaps", stored.Gaps)
	}
	if err := errors.Join(err, stored.Whole(count)); err != nil {
		return fmt.Errorf("%s: %w", pod, err)
	}
	return nil
}
