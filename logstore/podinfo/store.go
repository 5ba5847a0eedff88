package podinfo

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	suffix = ".json"
	// scratch is where a record is written before it gets its name. Only one agent writes at a time.
	scratch = "writing.tmp"
)

// Key names a record. It converts to and from cri.Pod.
type Key struct {
	Namespace, Name, UID string
}

// Key returns the pod's key.
func (p Pod) Key() Key { return Key{Namespace: p.Namespace, Name: p.Name, UID: p.UID} }

// Store is the directory of records. It need not exist.
type Store struct{ dir string }

// At returns the store of the archive in archiveDir.
func At(archiveDir string) Store { return Store{dir: filepath.Join(archiveDir, "pods-v1")} }

func (s Store) path(key Key) (string, error) {
	// A static pod's UID comes from an annotation, which anyone can write.
	name := key.Namespace + "_" + key.Name + "_" + key.UID + suffix
	if strings.ContainsRune(name, '/') || strings.Count(name, "_") != 2 {
		return "", fmt.Errorf("%q is not the name of a pod's record", name)
	}
	return filepath.Join(s.dir, name), nil
}

// Keys lists the records.
func (s Store) Keys() ([]Key, error) {
	entries, err := os.ReadDir(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var keys []Key
	for _, entry := range entries {
		stem, isRecord := strings.CutSuffix(entry.Name(), suffix)
		if parts := strings.Split(stem, "_"); isRecord && len(parts) == 3 && entry.Type().IsRegular() {
			keys = append(keys, Key{Namespace: parts[0], Name: parts[1], UID: parts[2]})
		}
	}
	return keys, err
}

// Load fails with fs.ErrNotExist if the pod has no record.
func (s Store) Load(key Key) (Pod, error) {
	path, err := s.path(key)
	if err != nil {
		return Pod{}, err
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return Pod{}, err
	}
	var pod Pod
	if err := json.Unmarshal(content, &pod); err != nil {
		return Pod{}, fmt.Errorf("%s is damaged: %w", path, err)
	}
	pod.Namespace, pod.Name, pod.UID = key.Namespace, key.Name, key.UID
	return pod, nil
}

// Stat tells a record's size, and when it was last written.
func (s Store) Stat(key Key) (fs.FileInfo, error) {
	path, err := s.path(key)
	if err != nil {
		return nil, err
	}
	return os.Lstat(path)
}

// SetAside returns the part of archive.maxSize that is for the records of pods whose logs are gone.
// Those are kept only to say that a limit has dropped the logs.
func SetAside(archiveMaxSize int64) int64 {
	const most = 4 << 20
	if archiveMaxSize == 0 {
		return most
	}
	return min(archiveMaxSize/20, most)
}

// Save replaces a record in one step. It is for one goroutine at a time.
func (s Store) Save(pod Pod) error {
	path, err := s.path(pod.Key())
	if err != nil {
		return err
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(s.dir, scratch), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(file).Encode(pod), file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), path)
}

// Remove removes a record.
func (s Store) Remove(key Key) error {
	path, err := s.path(key)
	if err != nil {
		return err
	}
	return os.Remove(path)
}
