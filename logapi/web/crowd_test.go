package web_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/sample"
)

func TestADownloadOfManyContainersIsWholeAndInOrder(t *testing.T) {
	const pods, linesOfEach = 30, 20
	node, start := sample.NewNode(t), time.Now().Add(-time.Hour)
	want := make([]string, pods*linesOfEach)
	for pod := range pods {
		var history []sample.Line
		for i := pod; i < len(want); i += pods {
			if want[i] = fmt.Sprint("line ", i); i%97 == 0 {
				want[i] += strings.Repeat(" long", 20_000)
			}
			history = append(history, sample.Line{Time: start.Add(time.Duration(i) * time.Millisecond), Text: want[i]})
		}
		node.Run(sample.Pod{Namespace: "default", Name: fmt.Sprint("pod-", pod), History: history})
	}
	node.Run(sample.Pod{Namespace: "default", Name: "z", Container: "rare", History: []sample.Line{{Time: start.Add(time.Minute), Text: "last"}}})
	v := logInTo(t, node, crowded{Node: node, quota: logapi.NewQuota(12)})
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)

	for query, want := range map[string][]string{"": append(want, "last"), "&container=rare": {"last"}} {
		ticket := decode[struct{ Path string }](v, http.MethodPost, "/api/downloads?ns=default&format=text"+query)
		var got []string
		for line := range strings.Lines(v.send(http.MethodGet, ticket.Path, "").body) {
			got = append(got, strings.SplitN(strings.TrimSpace(line), " ", 3)[2])
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%q: %.2000s", query, diff)
		}
	}
	if left, err := os.ReadDir(temporary); err != nil || len(left) > 0 {
		t.Errorf("the download leaves %v, %v", left, err)
	}
}

// watched records whose logs are asked for, and whether they are followed.
type watched struct {
	*sample.Node
	mu      sync.Mutex
	follows map[string]bool
}

func (w *watched) Read(ctx context.Context, request logapi.Request) (io.ReadCloser, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.follows[request.Pod] = request.Follow
	return w.Node.Read(ctx, request)
}

func TestATailHoldsNoStreamForPodsThatHaveEnded(t *testing.T) {
	node, now := sample.NewNode(t), time.Now()
	run := func(name string, age time.Duration) *sample.Container {
		container := node.Run(sample.Pod{Namespace: "default", Name: name, History: []sample.Line{{Time: now.Add(-age), Text: name}}})
		container.Backdate(now.Add(-age))
		return container
	}
	run("exited", time.Hour).End(0, "Completed", now)
	run("deleted", time.Hour).Delete(now)
	// These wrote after the page's last line, so they are read once.
	run("just-exited", time.Second).End(0, "Completed", now)
	run("just-deleted", time.Second).Delete(now)
	run("running", time.Minute).Println("new")
	source := &watched{Node: node, follows: map[string]bool{}}
	v := logInTo(t, node, source)
	after := logIn(t, node).lines("limit=10&span=0&q=running").Lines[0].Key

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, v.origin+"/api/tail?ns=default&after="+after, nil)
	program.Must(t, err)
	request.Header.Set("Authorization", "Bearer "+v.token)
	response, err := http.DefaultClient.Do(request)
	program.Must(t, err)
	defer response.Body.Close()
	batches := json.NewDecoder(response.Body)
	var batch page
	for !slices.ContainsFunc(batch.Lines, func(line row) bool { return line.text() == "new" }) {
		batch = page{}
		program.Must(t, batches.Decode(&batch))
	}

	source.mu.Lock()
	defer source.mu.Unlock()
	if diff := cmp.Diff(map[string]bool{"running": true, "just-exited": false, "just-deleted": false}, source.follows); diff != "" {
		t.Error(diff)
	}
}
