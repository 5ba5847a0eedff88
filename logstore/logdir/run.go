package logdir

import (
	"cmp"
	"slices"
)

// Segment is one rotated file. It has both forms between being compressed and losing its plain one.
type Segment struct {
	// Stem is the name of the plain form.
	Stem        string
	Plain, Gzip *File
	// Foreign is true if the kubelet rotated it.
	Foreign bool
}

// Best returns the form to read: the plain one is the original.
func (s Segment) Best() File { return *cmp.Or(s.Plain, s.Gzip) }

// Size returns what it takes on disk.
func (s Segment) Size() int64 { return sizeOf(s.Plain) + sizeOf(s.Gzip) }

// Run is the files of one run of a container.
type Run struct {
	// Name is the name of the live file.
	Name string
	// Live is nil if the live file is absent, as in the middle of a rotation.
	Live *File
	// Rotated is sorted by name. Dir.Order sorts it by age.
	Rotated []Segment
	// Unfinished is true if a join or a trim is in progress, or was when the agent died.
	Unfinished bool
}

// Files returns all its files, the live one last.
func (r Run) Files() []File {
	files := make([]File, 0, len(r.Rotated)+1)
	for _, segment := range r.Rotated {
		files = appendPresent(files, segment.Gzip, segment.Plain)
	}
	return appendPresent(files, r.Live)
}

// Size returns what it takes on disk.
func (r Run) Size() int64 {
	size := sizeOf(r.Live)
	for _, segment := range r.Rotated {
		size += segment.Size()
	}
	return size
}

// Has reports whether the run has a rotated file of that stem.
func (r Run) Has(stem string) bool {
	return slices.ContainsFunc(r.Rotated, func(s Segment) bool { return s.Stem == stem })
}

// File returns the rotated file of that name. Rotated need not be sorted.
func (r Run) File(name string) (File, bool) {
	for _, segment := range r.Rotated {
		if segment.Plain != nil && segment.Plain.Name == name {
			return *segment.Plain, true
		}
		if segment.Gzip != nil && segment.Gzip.Name == name {
			return *segment.Gzip, true
		}
	}
	return File{}, false
}

func appendPresent(files []File, more ...*File) []File {
	for _, file := range more {
		if file != nil {
			files = append(files, *file)
		}
	}
	return files
}

func sizeOf(file *File) int64 {
	if file == nil {
		return 0
	}
	return file.Size
}
