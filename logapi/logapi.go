// Package logapi is the wire format: what the plugin, the log API and the agents say to each other:
//
//	kubectl sweepd → API server → log API → agents → files
//
// A reader finds pods, reads each container as a stream of its own, and merges the streams.
// The packages that the plugin imports must build for macOS and Windows too.
package logapi

import (
	"context"
	"io"
	"time"

	"github.com/sweepd/sweepd/logstore/podinfo"
)

// The API's names in the cluster.
const (
	Group      = "logs.sweepd.io"
	Version    = "v1alpha1"
	Root       = "/apis/" + Group + "/" + Version
	APIService = Version + "." + Group
)

// An agent publishes where it serves, and its certificate's fingerprint, in these annotations of its NodeReport.
// Unlike new fields, they need no new CRD, which Helm would not upgrade.
const (
	AddressAnnotation     = "sweepd.io/log-address"
	FingerprintAnnotation = "sweepd.io/log-fingerprint"
)

// DefaultNodeTimeout is how long the log API waits for a silent node.
const DefaultNodeTimeout = 5 * time.Second

// Route is one of the things that can be asked.
type Route string

// The routes. An agent serves each under its bare name, but for Changes, which only the log API answers.
const (
	Find    Route = "pods"
	Read    Route = "lines"
	Changes Route = "changes"
	Doctor  Route = "doctor"
	Disks   Route = "disks"
)

// Path returns the URL path. The API server ends a request after a minute unless its subresource is log.
func (q Route) Path(namespace string) string {
	if namespace == "" {
		return Root + "/queries/" + string(q) + "/log"
	}
	return Root + "/namespaces/" + namespace + "/queries/" + string(q) + "/log"
}

// Source is where a reader gets logs: the log API, or the files of the node that it runs on.
type Source interface {
	Find(context.Context, Selection) (Found, error)
	// Read returns frames.
	Read(context.Context, Request) (io.ReadCloser, error)
	// Changes calls changed with each node on which the selection may have new runs, until it fails or the context ends.
	// The empty name means all nodes, and comes first, once no change can be missed.
	Changes(ctx context.Context, selection Selection, changed func(node string)) error
}

// Found is the answer to Find.
type Found struct {
	Pods []Pod
	Summary
}

// Summary tells how complete an answer is.
type Summary struct {
	// Answered counts the nodes that answered, and WithoutArchive those among them whose archive is off.
	Answered       int `json:"answered"`
	WithoutArchive int `json:"withoutArchive"`
	// ArchiveTTL is the shortest among the others.
	ArchiveTTL time.Duration `json:"archiveTTL"`
	Problems   []Problem     `json:"problems,omitempty"`
	// DeletedNodes may have held logs of the selection. The newest comes first.
	DeletedNodes []DeletedNode `json:"deletedNodes,omitempty"`
	// Bucket is true if the selection's logs go to a bucket, which keeps them for BucketTTL, or for ever if that is zero.
	Bucket    bool          `json:"bucket,omitempty"`
	BucketTTL time.Duration `json:"bucketTTL,omitempty"`
	// Notes tell of what is wrong, but may not matter to this answer.
	Notes []string `json:"notes,omitempty"`
}

// DeletedNode is a node that has left the cluster, and taken with it the logs that no bucket has.
type DeletedNode struct {
	Name    string    `json:"name"`
	Deleted time.Time `json:"deleted"`
	// LastSent is when it sent its last pack. It is zero if the bucket has none.
	LastSent time.Time `json:"lastSent,omitzero"`
}

// Add takes in the summary of further nodes.
func (s *Summary) Add(other Summary) {
	s.Answered += other.Answered
	s.WithoutArchive += other.WithoutArchive
	s.Problems = append(s.Problems, other.Problems...)
	s.DeletedNodes = append(s.DeletedNodes, other.DeletedNodes...)
	s.Bucket, s.BucketTTL, s.Notes = s.Bucket || other.Bucket, max(s.BucketTTL, other.BucketTTL), append(s.Notes, other.Notes...)
	if other.ArchiveTTL > 0 && (s.ArchiveTTL == 0 || other.ArchiveTTL < s.ArchiveTTL) {
		s.ArchiveTTL = other.ArchiveTTL
	}
}

// Problem is why a node's answer is missing or incomplete.
type Problem struct {
	Node    string `json:"node"`
	Message string `json:"message"`
}

// Pod is a pod that has logs, or had them until a limit dropped them. It is the output of `kubectl sweepd pods -o json`.
type Pod struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	UID       string `json:"uid"`
	Node      string `json:"node"`
	// Created is the time of the oldest line if the pod has no record.
	Created time.Time `json:"created,omitzero"`
	// Deleted is zero while the pod exists.
	Deleted          time.Time         `json:"deleted,omitzero"`
	Labels           map[string]string `json:"labels,omitempty"`
	Owners           []podinfo.Owner   `json:"owners,omitempty"`
	DefaultContainer string            `json:"defaultContainer,omitempty"`
	Containers       []Container       `json:"containers"`
	// Cause is why the kubelet refused or evicted it, if it did.
	Cause string `json:"cause,omitempty"`
}

// Container is a container of a Pod.
type Container struct {
	Name string `json:"name"`
	// Waiting is set while it waits to start, or to restart.
	Waiting bool `json:"waiting,omitempty"`
	// MayRun is set until it has exited for good. Without a record from the API server, it is not.
	MayRun bool `json:"mayRun,omitempty"`
	// Cause is why it could not start, if it could not.
	Cause          string `json:"cause,omitempty"`
	BytesPerSecond int64  `json:"bytesPerSecond"`
	// Loud is set while it floods its log.
	Loud bool `json:"loud,omitempty"`
	// Readers are those that the agent knows to follow its log.
	Readers Readers `json:"readers,omitempty"`
	// Runs come oldest first.
	Runs []Run `json:"runs"`
}

// Run is a run of a Container.
type Run struct {
	podinfo.Run
	// Files is zero if none of its logs are left.
	Files     int   `json:"files"`
	DiskBytes int64 `json:"diskBytes"`
	// BucketBytes is the size of its lines in the bucket.
	BucketBytes int64 `json:"bucketBytes,omitempty"`
	// Unsent is true if only the bucket has it, and its node has not sent its end. Lines after Newest may be missing.
	Unsent bool `json:"unsent,omitempty"`
	// Oldest is the time of the oldest line, and Newest that of the last write. Both are zero if it has no line.
	Oldest time.Time `json:"oldest,omitzero"`
	Newest time.Time `json:"newest,omitzero"`
	// Dropped tells whether a limit has dropped lines from before Oldest.
	Dropped Dropped `json:"dropped,omitempty"`
}

// Dropped is empty if nothing suggests that lines were dropped.
type Dropped string

// The kubelet leaves no mark when it prunes, so that can only be inferred.
const (
	DroppedSurely  Dropped = "yes"
	DroppedPerhaps Dropped = "perhaps"
)

// NodeDisk is one node's answer to Disks.
type NodeDisk struct {
	Node string `json:"node"`
	Disk
}

// DoctorReport is one node's answer to Doctor.
type DoctorReport struct {
	Node     string    `json:"node"`
	Findings []Finding `json:"findings"`
}

// Finding is the result of one of `sweepd doctor`'s checks.
type Finding struct {
	Check string `json:"check"`
	// Severity is ok, warning or fault.
	Severity string `json:"severity"`
	Message  string `json:"message"`
	Remedy   string `json:"remedy,omitempty"`
}
