package sweep

import (
	"context"
	"fmt"
	"time"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/policy"
)

// Resource returns the name of the resource that is swept.
func (s *Sweeper) Resource() string { return s.options.Resource }

// Plan returns the verdicts of a first sweep, whose stale objects go at the second. The caller has loaded the Nodes.
func (s *Sweeper) Plan(ctx context.Context) (findings []policy.Finding, _ error) {
	_, objects, err := s.list(ctx)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.label, err)
	}
	stale, _ := s.mark(objects)
	refused := refusal(len(s.options.Nodes.Keys()), len(objects), len(stale), s.options.MaxStalePercent)
	for _, o := range objects {
		nodeExists := s.options.Nodes.Get(apicache.Key{Name: o.node}) != nil
		verdict, detail := judge(o, s.options.Policy.Decide(o.Object), nodeExists, false), ""
		switch {
		case verdict.Reason != reasonMarked:
		case refused != "":
			verdict, detail = gc.Keep("sweep_refused"), refused
		default:
			verdict = gc.Verdict{Reason: reasonNodeGone, Due: time.Now().Add(s.options.Interval)}
			detail = fmt.Sprintf("Node %s does not exist. A controller that has marked the object already deletes it sooner", o.node)
		}
		findings = append(findings, s.options.Policy.FindingOfDefault("nodeObjects", o.Object, verdict, detail))
	}
	return findings, nil
}
