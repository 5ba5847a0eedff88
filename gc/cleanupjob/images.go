package cleanupjob

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sweepd/sweepd/internal/config"
)

func checkImage(cfg config.CleanupJobs, image string) error {
	matches := func(pattern string) bool { return matchImage(pattern, image) }
	if image == cfg.DefaultImage || slices.ContainsFunc(cfg.AllowedImages, matches) {
		return nil
	}
	return fmt.Errorf("the image %s matches none of cleanupJobs.allowedImages", image)
}

// matchImage keeps * from crossing a slash, or *.example.com/* would admit evil.test/x.example.com/y.
func matchImage(pattern, image string) bool {
	if pattern == "*" || pattern == "**" {
		return true
	}
	if stem, deep := strings.CutSuffix(pattern, "/**"); deep {
		depth, parts := strings.Count(stem, "/")+1, strings.Split(image, "/")
		if len(parts) <= depth {
			return false
		}
		pattern, image = stem, strings.Join(parts[:depth], "/")
	}
	matched, _ := path.Match(pattern, image) // A malformed pattern matches nothing.
	return matched
}
