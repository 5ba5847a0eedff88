package readers

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/program"
)

func TestAReaderKeepsItsOwnCommandNameThroughARestartAndLabelsItsLines(t *testing.T) {
	kinds := []Kind{FluentBitIfBuilt(), Filebeat, Vector, Promtail, Fluentd, Datadog, VLAgent}
	names := map[string]bool{}
	for _, kind := range kinds {
		t.Run(string(kind), func(t *testing.T) {
			c := embedded.Start(t, embedded.Containerd).Run(embedded.Spec{Pod: "web"})
			c.Link()
			first := c.Print(4 << 10)
			reader := Start(t, kind, c.Path, Options{Speed: 100})
			reader.AwaitWhole(first)

			reader.Restart(0)
			name, err := os.ReadFile(fmt.Sprintf("/proc/%d/comm", reader.controls.(*process).running.PID()))
			program.Must(t, err)
			if strings.TrimSpace(string(name)) != reader.Name || names[reader.Name] {
				t.Errorf("%s runs as %q, beside %v", reader.Name, name, names)
			}
			names[reader.Name] = true
		})
	}
}
