package config

import (
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/sweepd/sweepd/internal/config/units"
)

// NamespaceOverride gives the pods of some namespaces limits of their own. A nil field is the node's.
type NamespaceOverride struct {
	Namespaces                  []string         `yaml:"namespaces"`
	ContainerLogMaxSize         *units.Size      `yaml:"containerLogMaxSize"`
	ContainerLogMaxFiles        *int             `yaml:"containerLogMaxFiles"`
	ContainerLogMaxTotalSize    *units.Size      `yaml:"containerLogMaxTotalSize"`
	ContainerLogMaxAge          *units.Duration  `yaml:"containerLogMaxAge"`
	ContainerLogMaxSizeCeiling  *units.Size      `yaml:"containerLogMaxSizeCeiling"`
	ContainerLogMaxFilesCeiling *int             `yaml:"containerLogMaxFilesCeiling"`
	ContainerLogLoudRate        *units.Size      `yaml:"containerLogLoudRate"`
	NamespaceLogMaxSize         *units.Size      `yaml:"namespaceLogMaxSize"`
	NamespaceLogHoldMaxSize     *units.Size      `yaml:"namespaceLogHoldMaxSize"`
	Archive                     NamespaceArchive `yaml:"archive"`
}

// NamespaceArchive is the part of Archive that a namespace can have of its own.
type NamespaceArchive struct {
	TTL *units.Duration `yaml:"ttl"`
}

// over returns the node's settings with the override's in their place. Both of its LogLimits are set.
func (o NamespaceOverride) over(node Agent, kubelet LogLimits) Agent {
	own, limits := node, node.LogLimits(kubelet)
	own.NodeOverrides, own.NamespaceOverrides = nil, nil
	own.ContainerLogMaxSize, own.ContainerLogMaxSizeCeiling = limitAndCeiling(
		o.ContainerLogMaxSize, o.ContainerLogMaxSizeCeiling, limits.MaxSize, node.ContainerLogMaxSizeCeiling)
	own.ContainerLogMaxFiles, own.ContainerLogMaxFilesCeiling = limitAndCeiling(
		o.ContainerLogMaxFiles, o.ContainerLogMaxFilesCeiling, limits.MaxFiles, node.ContainerLogMaxFilesCeiling)
	own.ContainerLogMaxTotalSize = ptr.Deref(o.ContainerLogMaxTotalSize, node.ContainerLogMaxTotalSize)
	own.ContainerLogMaxAge = ptr.Deref(o.ContainerLogMaxAge, node.ContainerLogMaxAge)
	own.ContainerLogLoudRate = ptr.Deref(o.ContainerLogLoudRate, node.ContainerLogLoudRate)
	own.NamespaceLogMaxSize = ptr.Deref(o.NamespaceLogMaxSize, node.NamespaceLogMaxSize)
	own.NamespaceLogHoldMaxSize = ptr.Deref(o.NamespaceLogHoldMaxSize, node.NamespaceLogHoldMaxSize)
	own.Archive.TTL = ptr.Deref(o.Archive.TTL, node.Archive.TTL)
	return own
}

// limitAndCeiling lets whichever of the two an override names move the other, which it inherits.
func limitAndCeiling[T units.Size | int](ownLimit, ownCeiling *T, nodeLimit, nodeCeiling T) (*T, T) {
	limit, ceiling := ptr.Deref(ownLimit, nodeLimit), ptr.Deref(ownCeiling, nodeCeiling)
	switch {
	case ceiling == 0 || ceiling >= limit:
	case ownCeiling == nil:
		ceiling = 0
	case ownLimit == nil:
		limit = ceiling
	}
	return &limit, ceiling
}

// LongestArchiveTTL is zero if the archive is off for every namespace.
func (a Agent) LongestArchiveTTL() time.Duration {
	longest := a.Archive.TTL
	for _, override := range a.NamespaceOverrides {
		longest = max(longest, ptr.Deref(override.Archive.TTL, 0))
	}
	return longest.Std()
}

// checkNamespaceOverrides leaves out the problems that an override only inherits.
func (a Agent) checkNamespaceOverrides(p *problems) {
	inherited := slices.Clone(*p)
	for i, override := range a.NamespaceOverrides {
		field := indexed("namespaceOverrides", i)
		p.require(len(override.Namespaces) > 0, field+".namespaces", "must name a namespace or a glob, such as [team-*]")
		requireNamespacePatterns(p, field+".namespaces", override.Namespaces)
		for _, problem := range override.over(a, lowestLogLimits()).validate() {
			p.require(slices.Contains(inherited, problem), field+"."+problem.Field, problem.Detail)
		}
	}
}
