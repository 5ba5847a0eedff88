package lines

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// File is one of a container's log files.
type File struct {
	Path string
	// Size is what it holds, once unpacked.
	Size int64
	Live bool
}

// Disk is what Read found.
type Disk struct {
	Tally
	// Files are in the order of their names, the live one last.
	Files []File
}

// Globs for what each rotator appends to the live file's name. In place of the seconds, sweepd has a number from 60 on.
const (
	KubeletSuffix = ".????????-????[0-5]?*"
	SweepdSuffix  = ".????????-????[6-9]?*"
)

var rotatedName = regexp.MustCompile(`^\.\d{8}-\d{6}(_\d{3})?(\.gz)?$`)

// Read tallies the run whose live file is at path, taking its files in the order of their names.
func Read(path string) (Disk, error) { return read(path, false) }

// ReadMixed is Read for a directory that the kubelet rotates too, where names
// do not tell the order: the files' first timestamps do.
func ReadMixed(path string) (Disk, error) { return read(path, true) }

func read(live string, byTime bool) (Disk, error) {
	var disk Disk
	entries, err := os.ReadDir(filepath.Dir(live))
	if err != nil {
		return disk, err
	}
	var paths []string
	for _, entry := range entries {
		if suffix, ok := strings.CutPrefix(entry.Name(), filepath.Base(live)); ok && rotatedName.MatchString(suffix) && entry.Type().IsRegular() {
			paths = append(paths, live+suffix)
		}
	}
	if byTime {
		starts := map[string]time.Time{}
		for _, path := range paths {
			_, _ = eachRecord(path, func(fields [][]byte) bool { // An error shows again below.
				starts[path], _ = time.Parse(time.RFC3339Nano, string(fields[0]))
				return false
			})
		}
		slices.SortStableFunc(paths, func(a, b string) int { return starts[a].Compare(starts[b]) })
	}
	for _, path := range append(paths, live) {
		file, err := eachRecord(path, func(fields [][]byte) bool {
			content := fields[3]
			if string(fields[2]) == "P" {
				content = content[:len(content)-1]
			}
			_, _ = disk.Write(content)
			return true
		})
		if err != nil {
			return disk, fmt.Errorf("%s: %w", path, err)
		}
		file.Live = path == live
		disk.Files = append(disk.Files, file)
	}
	return disk, nil
}

func eachRecord(path string, visit func(fields [][]byte) bool) (File, error) {
	file := File{Path: path}
	opened, err := os.Open(path)
	if err != nil {
		return file, err
	}
	defer opened.Close()
	var source io.Reader = opened
	if strings.HasSuffix(path, ".gz") {
		if source, err = gzip.NewReader(bufio.NewReaderSize(opened, 64<<10)); err != nil {
			return file, err
		}
	}
	for reader := bufio.NewReaderSize(source, 256<<10); ; {
		line, err := reader.ReadSlice('\n')
		if errors.Is(err, io.EOF) && len(line) == 0 {
			return file, nil
		}
		fields := bytes.SplitN(line, []byte(" "), 4)
		if err != nil || len(fields) != 4 {
			return file, errors.Join(err, fmt.Errorf("not a whole CRI record: %.200q", line))
		}
		file.Size += int64(len(line))
		if !visit(fields) {
			return file, nil
		}
	}
}

// Ratios returns the largest size of any file, and the median of the rotated ones, over limit.
func Ratios(limit int64, files []File) (largest, median float64) {
	var rotated []float64
	for _, file := range files {
		ratio := float64(file.Size) / float64(limit)
		largest = max(largest, ratio)
		if !file.Live {
			rotated = append(rotated, ratio)
		}
	}
	if len(rotated) == 0 {
		return largest, 0
	}
	slices.Sort(rotated)
	return largest, rotated[len(rotated)/2]
}
