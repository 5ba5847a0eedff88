package logdir

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"strings"
)

// Runs lists the runs that have a file here, oldest first.
func (d *Dir) Runs() ([]Run, error) { return d.RunsWith(nil) }

// RunsWith is Runs, and also lists the runs with these live names, which need not be the kubelet's.
func (d *Dir) RunsWith(names []string) ([]Run, error) {
	runs, err := d.list(func(live string) bool {
		_, numbered := Attempt(live)
		return numbered || slices.Contains(names, live)
	})
	slices.SortFunc(runs, func(a, b Run) int { return cmp.Or(len(a.Name)-len(b.Name), strings.Compare(a.Name, b.Name)) })
	return runs, err
}

// Run lists the files of one run, which may have none.
func (d *Dir) Run(live string) (Run, error) {
	runs, err := d.list(func(name string) bool { return name == live })
	if len(runs) == 0 {
		return Run{Name: live}, err
	}
	return runs[0], err
}

func (d *Dir) list(wanted func(live string) bool) ([]Run, error) {
	names, err := d.Names()
	if err != nil {
		return nil, err
	}
	var runs []Run
	var hidden []string
	for _, name := range names {
		if IsStaged(name) {
			hidden = append(hidden, name)
			continue
		}
		parsed, rotated := parseRotated(name)
		if !rotated {
			parsed.live = name
		}
		if !wanted(parsed.live) {
			continue
		}
		file, err := d.Stat(name)
		if rotated && !parsed.gzip && errors.Is(err, fs.ErrNotExist) {
			file, err = d.Stat(name + gzipSuffix) // It may have been compressed since the listing.
		}
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrNotRegular) {
			continue
		} else if err != nil {
			return nil, err
		}
		if run := runNamed(&runs, parsed.live); rotated {
			run.add(file, parsed.foreign)
		} else {
			run.Live = &file
		}
	}
	for _, name := range hidden {
		d.addHidden(&runs, name, wanted)
	}
	return runs, nil
}

func runNamed(runs *[]Run, live string) *Run {
	at := slices.IndexFunc(*runs, func(r Run) bool { return r.Name == live })
	if at < 0 {
		at = len(*runs)
		*runs = append(*runs, Run{Name: live})
	}
	return &(*runs)[at]
}

// add puts a rotated file in its place by name.
func (r *Run) add(file File, foreign bool) {
	stem, compressed := strings.CutSuffix(Published(file.Name), gzipSuffix)
	at, known := slices.BinarySearchFunc(r.Rotated, stem, func(s Segment, stem string) int { return strings.Compare(s.Stem, stem) })
	if !known {
		r.Rotated = slices.Insert(r.Rotated, at, Segment{Stem: stem, Foreign: foreign})
	}
	if compressed {
		r.Rotated[at].Gzip = &file
	} else {
		r.Rotated[at].Plain = &file
	}
}

// addHidden takes in a staged file, or the traces of a join or a trim.
func (d *Dir) addHidden(runs *[]Run, name string, wanted func(live string) bool) {
	if live, isScratch := scratchOf(name); isScratch && wanted(live) {
		runNamed(runs, live).noteScratch(name)
		return
	}
	parsed, staged := parseRotated(name)
	if !staged || !wanted(parsed.live) {
		return
	}
	file, err := d.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = d.Stat(Published(name))
	}
	if err != nil || file.Size == 0 {
		return
	}
	// It holds lines of its own only once the runtime has moved on from it.
	run := runNamed(runs, parsed.live)
	if !slices.ContainsFunc(run.Files(), func(other File) bool { return other.Inode == file.Inode }) {
		run.add(file, false)
	}
}

// noteScratch hides what a join has appended to a file, for as long as those lines have a file of their own.
func (r *Run) noteScratch(name string) {
	r.Unfinished = true
	j, isJournal := parseJournal(name)
	if !isJournal || !r.Has(strings.TrimSuffix(j.newer, gzipSuffix)) {
		return
	}
	for _, segment := range r.Rotated {
		if segment.Gzip != nil && segment.Gzip.Name == j.older {
			segment.Gzip.Size = min(segment.Gzip.Size, j.size)
		}
	}
}
