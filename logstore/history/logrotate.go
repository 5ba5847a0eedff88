package history

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sweepd/sweepd/logstore/logdir"
)

// logrotateSuffix matches what logrotate adds to a name: a number or a date, and perhaps a compressor's extension.
var logrotateSuffix = regexp.MustCompile(`^(?:\.\d{1,8}|-\d[\d-]+)(\.gz|\.xz|\.bz2|\.zst|\.lz4|\.Z)?$`)

// IsLogrotateName reports whether logrotate would give that name to a copy of a file whose name ends in .log.
func IsLogrotateName(name string) bool {
	const extension = ".log"
	at := strings.LastIndex(name, extension)
	return at >= 0 && logrotateSuffix.MatchString(name[at+len(extension):])
}

// logrotateFiles returns the files that a logrotate rule made of a run's live
// file, and the names of those among them that are compressed with another program than gzip.
func logrotateFiles(dir *logdir.Dir, live string) (files []logdir.Segment, skipped []string, err error) {
	names, err := dir.Names()
	for _, name := range names {
		suffix, ofRun := strings.CutPrefix(name, live)
		match := logrotateSuffix.FindStringSubmatch(suffix)
		if !ofRun || match == nil {
			continue
		}
		file, err := dir.Stat(name)
		if err != nil {
			continue
		}
		// N.log.1 and N.log.1.gz hold the same lines only while one is being made of the other.
		isCopy := func(s logdir.Segment) bool {
			return s.Stem+".gz" == name && dir.Start(s.Best()).Equal(dir.Start(file))
		}
		switch extension := match[1]; {
		case extension == "":
			files = append(files, logdir.Segment{Stem: name, Plain: &file, Foreign: true})
		case extension != ".gz":
			skipped = append(skipped, name)
		case !slices.ContainsFunc(files, isCopy):
			files = append(files, logdir.Segment{Stem: name, Gzip: &file, Foreign: true})
		}
	}
	return files, skipped, err
}
