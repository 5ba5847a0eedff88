package config

import "github.com/sweepd/sweepd/internal/units"

// Expiry removes objects by annotation.
type Expiry struct {
	Resources        []string       `yaml:"resources"`
	AnnotationPrefix string         `yaml:"annotationPrefix"`
	WarnBefore       units.Duration `yaml:"warnBefore"`
}

// CleanupJobs says which images may run before an object expires.
type CleanupJobs struct {
	DefaultImage  string   `yaml:"defaultImage"`
	AllowedImages []string `yaml:"allowedImages"`
}

func (c Controller) checkExpiry(p *problems) {
	for i, resource := range c.Expiry.Resources {
		p.require(resource != "", indexed("expiry.resources", i), "must name a resource")
	}
}
