package bucket

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/validation"
)

// doneSuffix names the folder, beside an hour's own, whose one object says that the hour has all its word tables.
const doneSuffix = ".done"

// IndexWords writes the word tables of each hour that has a catalog, and deletes those of the hours that no longer have one.
// It makes no request while those hours stay the same. Only one call may run at a time.
func (s *Store) IndexWords(ctx context.Context) error {
	// Until the catalogs have been listed, every table would look unneeded.
	if s.indexed == nil {
		if err := s.Refresh(ctx, time.Time{}); err != nil {
			return err
		}
	}
	hours := s.catalogedHours()
	folders := slices.Sorted(maps.Keys(hours))
	if s.indexed != nil && slices.Equal(s.indexed, folders) {
		return nil
	}
	stored, err := s.wordsFolders(ctx)
	if err != nil {
		return err
	}
	isSettled := true
	for _, folder := range stored {
		if _, isNeeded := hours[strings.Replace(folder, doneSuffix, "", 1)]; !isNeeded {
			removed, failure := s.removeWords(ctx, folder)
			isSettled, err = isSettled && removed, errors.Join(err, failure)
		}
	}
	for _, folder := range slices.Backward(folders) {
		if !slices.Contains(stored, doneFolder(folder)) && ctx.Err() == nil {
			err = errors.Join(err, s.indexHour(ctx, hours[folder]))
		}
	}
	if err = cmp.Or(err, ctx.Err()); err == nil && isSettled {
		s.indexed = append([]string{}, folders...)
	}
	return err
}

func doneFolder(folder string) string { return strings.TrimSuffix(folder, "/") + doneSuffix + "/" }

// catalogedHours returns the hours' catalogs, by the folders of their word tables.
func (s *Store) catalogedHours() map[string]catalog {
	hours := map[string]catalog{}
	for _, from := range s.view.Load().sources {
		for _, c := range slices.Concat(from.hours, []catalog{from.catalog}) {
			if c.length == time.Hour && !s.hasExpired(c.lastPack()) {
				hours[wordsFolder(c.keep, c.start)] = c
			}
		}
	}
	return hours
}

// wordsFolders lists the folders of hours, and those that say that one is done. It leaves out any other.
func (s *Store) wordsFolders(ctx context.Context) (folders []string, err error) {
	keeps, err := s.client.Folders(ctx, wordsPrefix)
	if err != nil {
		return nil, err
	}
	for _, keepName := range keeps {
		keep, isKeep := ParseKeep(keepName)
		if !isKeep {
			continue
		}
		names, err := s.client.Folders(ctx, wordsPrefix+keepName+"/")
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			start, _ := time.Parse(stampLayout, strings.TrimSuffix(name, doneSuffix))
			if folder, own := wordsPrefix+keepName+"/"+name+"/", wordsFolder(keep, start); folder == own || folder == doneFolder(own) {
				folders = append(folders, folder)
			}
		}
	}
	return folders, nil
}

// removeWords spares what is new, since another replica may know a catalog that this one has yet to list.
func (s *Store) removeWords(ctx context.Context, folder string) (removed bool, err error) {
	for object, err := range s.list(ctx, folder, "") {
		if err != nil || s.now().Sub(object.Modified) < 2*handover {
			return false, err
		}
		if err := s.client.Delete(ctx, object.Key); err != nil {
			return false, err
		}
	}
	return true, nil
}

func (s *Store) indexHour(ctx context.Context, hour catalog) error {
	// A damaged footer can take megabytes.
	const packsAtOnce = 4
	folder := wordsFolder(hour.keep, hour.start)
	for _, err := range s.list(ctx, doneFolder(folder), "") {
		return err // Another replica has done it meanwhile.
	}
	w := &wordsWriter{Store: s, folder: folder, pending: map[string]*pendingWords{}}
	work, working := errgroup.WithContext(ctx)
	work.SetLimit(packsAtOnce)
	for pack, err := range s.packs(working, hour.keep, hour.start, hour.end()) {
		if err != nil {
			return cmp.Or(work.Wait(), err)
		}
		if !s.hasExpired(pack.PackKey) {
			work.Go(func() error { return w.addPack(working, pack.PackKey) })
		}
	}
	if err := work.Wait(); err != nil {
		return err
	}
	for namespace := range w.pending {
		if err := w.flush(ctx, namespace); err != nil {
			return err
		}
	}
	return s.client.Put(ctx, doneFolder(folder)+"done", strings.NewReader("\n"), 1)
}

// wordsWriter writes one hour's word tables. It is safe for concurrent use.
type wordsWriter struct {
	*Store
	folder string

	pendingMu sync.Mutex
	// pending has each namespace's next table, and size the bytes of them all.
	pending map[string]*pendingWords
	size    int
}

type pendingWords struct {
	columns []column
	size    int
}

// addPack passes over a pack that is damaged or gone. The catalog has named it.
func (w *wordsWriter) addPack(ctx context.Context, pack PackKey) error {
	var footer *Footer
	err := retry(ctx, func(ctx context.Context) (err error) {
		footer, err = w.client.Footer(ctx, pack.String())
		return err
	})
	if err == nil {
		err = w.addFilters(ctx, pack, footer)
	}
	if isUnreadable(err) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrTooShort) {
		return nil
	}
	return err
}

func (w *wordsWriter) addFilters(ctx context.Context, pack PackKey, footer *Footer) error {
	var members []Stored
	namespaces := map[int64]string{}
	for _, run := range footer.Runs {
		namespace := footer.Pods[run.Pod].Namespace
		for _, m := range run.Members {
			// The namespace becomes part of a key.
			if m.Filter.Size > 0 && len(validation.IsDNS1123Label(namespace)) == 0 {
				members, namespaces[m.Offset] = append(members, Stored{Member: m, Pack: &pack}), namespace
			}
		}
	}
	slices.SortFunc(members, func(a, b Stored) int { return cmp.Compare(a.Filter.Offset, b.Filter.Offset) })
	for i := 1; i < len(members); i++ {
		if previous := members[i-1].Filter; members[i].Filter.Offset < previous.Offset+previous.Size {
			return damaged("its filters overlap")
		}
	}
	for len(members) > 0 {
		adjacent := 1
		for adjacent < len(members) && joinsFilters(members[0], members[adjacent-1], members[adjacent]) {
			adjacent++
		}
		filters, err := w.fetchFilters(ctx, members[:adjacent])
		for i, filter := range filters {
			if m := members[i]; err == nil && filter.Width() > 0 {
				err = w.add(ctx, namespaces[m.Offset], column{id: memberID(pack, m.Member), filter: filter})
			}
		}
		if err != nil {
			return err
		}
		members = members[adjacent:]
	}
	return nil
}

// add writes the largest table if too much is pending.
func (w *wordsWriter) add(ctx context.Context, namespace string, c column) error {
	w.pendingMu.Lock()
	defer w.pendingMu.Unlock()
	if w.pending[namespace] == nil {
		w.pending[namespace] = &pendingWords{}
	}
	next := w.pending[namespace]
	next.columns, next.size, w.size = append(next.columns, c), next.size+len(c.filter), w.size+len(c.filter)
	if w.size < maxPendingWords {
		return nil
	}
	largest := slices.MaxFunc(slices.Collect(maps.Keys(w.pending)), func(a, b string) int { return w.pending[a].size - w.pending[b].size })
	return w.flush(ctx, largest)
}

func (w *wordsWriter) flush(ctx context.Context, namespace string) error {
	next := w.pending[namespace]
	delete(w.pending, namespace)
	w.size -= next.size
	name, table := encodeWordTable(next.columns)
	return w.client.Put(ctx, w.folder+namespace+"/"+name, bytes.NewReader(table), int64(len(table)))
}
