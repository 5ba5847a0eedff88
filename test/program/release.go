package program

import "path/filepath"

// LastRelease is the commit of the last release.
const LastRelease = "acaaeb8"

// ReleasedSource returns a directory with the last release's source, or false if git's history does not reach that far back.
func ReleasedSource(t T) (dir string, found bool) {
	t.Helper()
	root := Root(t)
	if _, err := Try("", "git", "-C", root, "cat-file", "-e", LastRelease+"^{commit}"); err != nil {
		return "", false
	}
	dir = t.TempDir()
	Run(t, "git", "-C", root, "archive", "--output", filepath.Join(dir, "source.tar"), LastRelease)
	Run(t, "tar", "-C", dir, "-xf", filepath.Join(dir, "source.tar"))
	return dir, true
}

// BuildReleased is Build for the last release. It returns false if ReleasedSource does.
func BuildReleased(t T, pkg string) (path string, found bool) {
	t.Helper()
	dir, found := ReleasedSource(t)
	if !found {
		return "", false
	}
	path = filepath.Join(dir, "released-"+filepath.Base(pkg))
	goBuild(t, filepath.Join(dir, pkg), path, "-buildvcs=false")
	return path, true
}
