package podinfo

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sweepd/sweepd/test/program"
)

func jobPod(name, job string) Pod {
	return Pod{Namespace: "shop", Name: name, UID: "u", Labels: map[string]string{"job": job}, Owners: []Owner{{Kind: "Job", Name: job}}}
}

func wantFound(t *testing.T, index *Index, clues Clues, want string) {
	t.Helper()
	keys, known := index.Find(clues)
	var names []string
	for _, key := range keys {
		names = append(names, key.Name)
	}
	slices.Sort(names)
	if got := strings.Join(names, " "); got != want || !known {
		t.Errorf("%+v finds %q (known: %t), want %q", clues, got, known, want)
	}
}

func update(t *testing.T, index *Index) {
	t.Helper()
	_, err := index.List()
	program.Must(t, err)
	if !index.Read(t.Context()) {
		t.Fatal("records are left unread")
	}
}

func TestTheIndexRulesOutOnlyWhatItHasRead(t *testing.T) {
	dir := t.TempDir()
	store := At(dir)
	program.Must(t, store.Save(jobPod("adopted", "nightly")))
	program.Must(t, store.Save(jobPod("other", "weekly")))
	program.Must(t, os.WriteFile(filepath.Join(dir, "pods-v1", "shop_damaged_u.json"), []byte("{"), 0o600))
	index, nightly := NewIndex(store), Clues{Owner: "nightly"}
	program.Must(t, index.Save(jobPod("early", "weekly")))
	if _, known := index.Find(nightly); known {
		t.Error("it answers before it has listed the store")
	}

	_, err := index.List()
	program.Must(t, err)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if index.Read(ended) {
		t.Error("it claims to have read all")
	}
	wantFound(t, index, nightly, "adopted damaged early other")

	update(t, index)
	wantFound(t, index, nightly, "adopted damaged")
	wantFound(t, index, Clues{Labels: map[string]string{"job": "weekly"}}, "damaged early other")
	wantFound(t, index, Clues{Namespace: "shop", Pod: "other"}, "other")
	wantFound(t, index, Clues{Namespace: "default"}, "")
}

func TestTheIndexFollowsTheStore(t *testing.T) {
	store := At(t.TempDir())
	index, nightly := NewIndex(store), Clues{Owner: "nightly"}
	update(t, index)
	for _, pod := range []Pod{jobPod("a", "weekly"), jobPod("a", "nightly"), jobPod("b", "nightly"), jobPod("c", "nightly")} {
		program.Must(t, index.Save(pod))
	}
	program.Must(t, index.Remove(jobPod("b", "").Key()))
	wantFound(t, index, nightly, "a c")
	wantFound(t, index, Clues{Owner: "weekly"}, "")

	program.Must(t, store.Remove(jobPod("c", "").Key()))
	program.Must(t, store.Save(jobPod("restored", "nightly")))
	update(t, index)
	wantFound(t, index, nightly, "a restored")
}
