package logapi

import (
	"k8s.io/apimachinery/pkg/labels"

	"github.com/sweepd/sweepd/logstore/podinfo"
)

// Clues returns what an index can use of a selection that has passed Check.
func (s Selection) Clues() podinfo.Clues {
	clues := podinfo.Clues{Namespace: s.Namespace, Pod: s.Pod, Owner: s.Owner.Name, Labels: map[string]string{}}
	selector, err := labels.Parse(s.Labels)
	if err != nil {
		return clues
	}
	requirements, _ := selector.Requirements()
	for _, requirement := range requirements {
		if value, isExact := selector.RequiresExactMatch(requirement.Key()); isExact {
			clues.Labels[requirement.Key()] = value
		}
	}
	return clues
}
