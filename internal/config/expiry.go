package config

import (
	"fmt"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sweepd/sweepd/internal/config/units"
)

// Expiry removes objects by annotation.
type Expiry struct {
	Resources        []string       `yaml:"resources"`
	AnnotationPrefix string         `yaml:"annotationPrefix"`
	WarnBefore       units.Duration `yaml:"warnBefore"`
}

// CleanupJobs says whether Jobs may run before an object expires, and from which images.
type CleanupJobs struct {
	Enabled       bool     `yaml:"enabled"`
	DefaultImage  string   `yaml:"defaultImage"`
	AllowedImages []string `yaml:"allowedImages"`
}

func (c Controller) checkExpiry(p *problems) {
	listed := map[string]bool{}
	for i, resource := range c.Expiry.Resources {
		field := indexed("expiry.resources", i)
		p.require(len(validation.IsDNS1123Subdomain(resource)) == 0, field,
			fmt.Sprintf("%q is not a plural and its group in small letters, such as configmaps or deployments.apps", resource))
		p.require(!listed[resource], field, resource+" is listed twice")
		listed[resource] = true
	}
	p.require(len(validation.IsDNS1123Subdomain(c.Expiry.AnnotationPrefix)) == 0, "expiry.annotationPrefix",
		fmt.Sprintf("%q is not a domain in small letters and without a slash, such as sweepd.io", c.Expiry.AnnotationPrefix))

	p.require(!strings.ContainsAny(c.CleanupJobs.DefaultImage, " \t\n*?["), "cleanupJobs.defaultImage",
		fmt.Sprintf("%q is not the name of one image", c.CleanupJobs.DefaultImage))
	for i, pattern := range c.CleanupJobs.AllowedImages {
		field, stem := indexed("cleanupJobs.allowedImages", i), strings.TrimSuffix(pattern, "/**")
		_, err := path.Match(stem, "")
		p.require(err == nil && stem != "" && !strings.ContainsAny(stem, " \t\n"), field,
			fmt.Sprintf("%q is not an image or a pattern such as registry.example.com/tools/*", pattern))
		p.require(pattern == "**" || !strings.Contains(stem, "**"), field, fmt.Sprintf("%q: ** may stand only at the end, after a slash", pattern))
	}
}
