package tracker

import (
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"github.com/sweepd/sweepd/internal/config/limits"
	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/rotator/telemetry"
)

// annotated is the annotations that set a container's limits. Whoever may patch a pod can change
// them, so they must not remove the lines from before. It is stored as JSON.
type annotated struct {
	Annotations map[string]string `json:"annotations"`
	// At is when they last changed, or zero if they are still the sandbox's.
	At time.Time `json:"at"`
}

// loadAnnotated returns the last change that an agent saw, or else what the sandbox says.
func (t *Tracker) loadAnnotated(c *Container) annotated {
	if dir, err := t.node.Logs.Open(c.Dir); err == nil {
		defer dir.Close()
		var stored annotated
		if json.Unmarshal(dir.Annotated(), &stored) == nil {
			return stored
		}
	}
	return annotated{Annotations: limits.OfContainer(c.annotations, c.Owner.Name)}
}

// noteAnnotations takes in what the API server has told. It needs the lock.
func (t *Tracker) noteAnnotations(c *Container) {
	if c.pod == nil {
		return
	}
	told := limits.OfContainer(c.pod.Annotations, c.Owner.Name)
	if maps.Equal(told, c.annotated.Annotations) {
		return
	}
	c.annotated = annotated{Annotations: told, At: time.Now()}
	if t.node.Settings.Load().ObserveOnly {
		return
	}
	if dir, err := t.node.Logs.Open(c.Dir); err == nil {
		defer dir.Close()
		change, _ := json.Marshal(c.annotated) // Strings and the present time always marshal.
		dir.SetAnnotated(change)
	}
}

// AnnounceLimits tells whoever annotated a running pod what effect that has.
func (n *Node) AnnounceLimits(c *Container) {
	state := c.State()
	if state.LimitsUnknown || !state.MayRun() || n.Settings.Load().ObserveOnly {
		return
	}
	message := fmt.Sprintf("container %s's logs are now kept %s", c.Owner.Name, describeLimits(state.Limits))
	if state.Asked != state.Limits {
		message = fmt.Sprintf("container %s's logs will be kept %s. An annotation removes no earlier line, so until those are gone, "+
			"or the container restarts, they are kept %s", c.Owner.Name, describeLimits(state.Asked), describeLimits(state.Limits))
	}
	n.Report.Log.Info("a pod's annotations have changed a container's limits", c.Attr())
	n.Report.Notify(c.Owner.Pod, telemetry.LogLimitsChanged, message)
}

func describeLimits(l limits.Limits) string {
	text := fmt.Sprintf("within %s, in files of up to %s", units.Size(l.Total()), units.Size(l.MaxSize))
	if !l.HasSize() {
		text = "in files that the kubelet rotates"
		if l.MaxFiles != limits.UnknownFiles {
			text = fmt.Sprintf("in up to %d files that the kubelet rotates", l.MaxFiles)
		}
	}
	if l.MaxAge > 0 {
		text += ", for " + units.Duration(l.MaxAge).String()
	}
	return text
}
