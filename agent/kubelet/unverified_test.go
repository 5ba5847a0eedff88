package kubelet

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/test/program"
)

// saying returns a kubelet that gives each of the answers in turn, as SIZE×COUNT.
func saying(t *testing.T, answers ...string) *impostor {
	var asked atomic.Int32
	return startImpostor(t, func(w http.ResponseWriter, _ *http.Request) {
		size, files, _ := strings.Cut(answers[asked.Add(1)-1], "×")
		fmt.Fprintf(w, `{"kubeletconfig":{"containerLogMaxSize":%q,"containerLogMaxFiles":%s}}`, size, files)
	})
}

func TestAnUnverifiedKubeletNeverLowersWhatIsKept(t *testing.T) {
	earlier := nodeapi.KubeletPeak{MaxSizeBytes: 50 << 20, MaxFiles: 10, TotalBytes: 500 << 20}
	for name, test := range map[string]struct {
		answers  []string
		reported nodeapi.KubeletPeak
		settings string
		signed   bool
		want     string
	}{
		"more than the defaults":     {answers: []string{"50Mi×10"}, want: "50Mi kubelet × 10 kubelet"},
		"small files, but many":      {answers: []string{"4Mi×1000"}, want: "4Mi kubelet × 1000 kubelet"},
		"less than the defaults":     {answers: []string{"2Mi×3"}, want: "2Mi kubelet × 25 raised"},
		"the least there is":         {answers: []string{"1Ki×2"}, want: "256Ki raised × 200 raised"},
		"less than before":           {answers: []string{"50Mi×10", "10Mi×5"}, want: "10Mi kubelet × 50 raised"},
		"fewer but larger":           {answers: []string{"50Mi×10", "1Gi×2"}, want: "1Gi kubelet × 10 raised"},
		"back to what it was":        {answers: []string{"50Mi×10", "10Mi×5", "50Mi×10"}, want: "50Mi kubelet × 10 kubelet"},
		"after it did not rotate":    {answers: []string{"-1×5", "10Mi×5"}, want: "10Mi kubelet × 5 kubelet"},
		"less than the last agent's": {answers: []string{"10Mi×5"}, reported: earlier, want: "10Mi kubelet × 50 raised"},
		"the count is set":           {answers: []string{"1Mi×2"}, reported: earlier, settings: "containerLogMaxFiles: 3", want: "50Mi raised × 3 setting"},
		"the size is set":            {answers: []string{"1Mi×2"}, reported: earlier, settings: "containerLogMaxSize: 1Mi", want: "1Mi setting × 10 raised"},
		"a namespace's count is set": {
			answers: []string{"1Mi×2"}, settings: "namespaceOverrides: [{namespaces: [a], containerLogMaxFiles: 9}]", want: "10Mi raised × 5 raised",
		},
		"the cluster's CA signed it": {answers: []string{"50Mi×10", "2Mi×3"}, reported: earlier, signed: true, want: "2Mi kubelet × 3 kubelet"},
	} {
		kubelet, trust := saying(t, test.answers...), rest.TLSClientConfig{}
		if kubelet.peak = test.reported; test.signed {
			trust.CAData = kubelet.signedByTheCluster()
		}
		client := kubelet.client(t, "sweepd/reader", trust)
		var answer Answer
		for range test.answers {
			answer = Ask(t.Context(), client)
		}
		settings, err := config.Source[config.Agent]{Defaults: config.DefaultAgent}.Parse([]byte(test.settings))
		program.Must(t, err)
		e := Resolve(settings, answer)
		if got := fmt.Sprint(units.Size(e.MaxSize), " ", e.MaxSizeSource, " × ", e.MaxFiles, " ", e.MaxFilesSource); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestAnUnverifiedKubeletsThresholdsCountOnlyUpToTheDefaults(t *testing.T) {
	const gi = 1 << 30
	for threshold, want := range map[string]int64{"99%": 11 * gi, "90Gi": 11 * gi, "5%": 6 * gi, "2Gi": 3 * gi} {
		settings, err := parseConfigz(fmt.Appendf(nil, `{"kubeletconfig": {"containerLogMaxFiles": 5,
			"evictionSoft": {"nodefs.available": %q, "imagefs.inodesFree": "99%%"}}}`, threshold))
		program.Must(t, err)
		settings.Unverified = true
		floor := autoFloor(Answer{Settings: settings}, 100*gi, 1_000_000, true)
		if got := floor.Bytes.Of(100 * gi); got != want || floor.Inodes != 60_000 {
			t.Errorf("%s: got %d bytes and %d inodes, want %d and 60000", threshold, got, floor.Inodes, want)
		}
	}
}
