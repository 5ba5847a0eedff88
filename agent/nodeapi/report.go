package nodeapi

import (
	"context"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

const (
	reportsAPI = "/apis/sweepd.io/v1alpha1"
	reports    = "nodereports"
)

// Status is a NodeReport's content. The CRD in the chart describes each field.
type Status struct {
	UpdatedAt   time.Time          `json:"updatedAt"`
	FreshUntil  time.Time          `json:"freshUntil,omitzero"`
	Version     string             `json:"version,omitempty"`
	DryRun      bool               `json:"dryRun"`
	Limits      Limits             `json:"limits,omitzero"`
	KubeletPeak KubeletPeak        `json:"kubeletPeak,omitzero"`
	Totals      Totals             `json:"totals"`
	Conditions  []metav1.Condition `json:"conditions,omitempty"`
	// Observed is nil unless the agent only observes.
	Observed *Observed `json:"observed,omitempty"`

	FinishedContainers        []FinishedContainer `json:"finishedContainers,omitempty"`
	FinishedContainersOmitted int                 `json:"finishedContainersOmitted"`
	StaleObjects              []StaleObject       `json:"staleObjects,omitempty"`
	StaleObjectsOmitted       int                 `json:"staleObjectsOmitted"`
	LoudestContainers         []LoudContainer     `json:"loudestContainers,omitempty"`
	LoudestContainersOmitted  int                 `json:"loudestContainersOmitted"`
}

// Limits are the node's log limits, and where each comes from.
type Limits struct {
	MaxSizeBytes   int64  `json:"maxSizeBytes"`
	MaxSizeSource  string `json:"maxSizeSource"`
	MaxFiles       int    `json:"maxFiles"`
	MaxFilesSource string `json:"maxFilesSource"`
}

// KubeletPeak is the most that the kubelet has said it keeps. An answer that cannot be verified does not lower it.
type KubeletPeak struct {
	MaxSizeBytes int64 `json:"maxSizeBytes"`
	MaxFiles     int   `json:"maxFiles"`
	TotalBytes   int64 `json:"totalBytes"`
}

// Observed says how far files pass their limits, and what the agent would drop if it did more than observe.
type Observed struct {
	ContainersOverLimit int                 `json:"containersOverLimit"`
	LargestFilePercent  int64               `json:"largestFilePercent"`
	WouldDropBytes      int64               `json:"wouldDropBytes"`
	Containers          []ObservedContainer `json:"containers,omitempty"`
	ContainersOmitted   int                 `json:"containersOmitted"`
}

// ObservedContainer is one container's part of Observed.
type ObservedContainer struct {
	Namespace        string `json:"namespace"`
	Pod              string `json:"pod"`
	Container        string `json:"container"`
	LargestFileBytes int64  `json:"largestFileBytes"`
	LimitBytes       int64  `json:"limitBytes"`
	WouldDropBytes   int64  `json:"wouldDropBytes"`
}

// Totals count everything, whatever the lists leave out.
type Totals struct {
	RunningContainers  int   `json:"runningContainers"`
	FinishedContainers int   `json:"finishedContainers"`
	StaleObjects       int   `json:"staleObjects"`
	StaleBytes         int64 `json:"staleBytes"`
	LogBytes           int64 `json:"logBytes"`
	CollectedObjects   int64 `json:"collectedObjects"`
	ReclaimedBytes     int64 `json:"reclaimedBytes"`
}

// FinishedContainer is an exited container that the runtime still has.
type FinishedContainer struct {
	Namespace  string    `json:"namespace"`
	Pod        string    `json:"pod"`
	Container  string    `json:"container"`
	Attempt    int       `json:"attempt"`
	ExitCode   int       `json:"exitCode"`
	Reason     string    `json:"reason,omitempty"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	LogBytes   int64     `json:"logBytes"`
}

// StaleObject is something left over on the node.
type StaleObject struct {
	Kind      string    `json:"kind"`
	Namespace string    `json:"namespace,omitempty"`
	Pod       string    `json:"pod,omitempty"`
	Name      string    `json:"name"`
	Bytes     int64     `json:"bytes"`
	Since     time.Time `json:"since,omitzero"`
	Reason    string    `json:"reason"`
}

// LoudContainer is one of those that write the most.
type LoudContainer struct {
	Namespace      string `json:"namespace"`
	Pod            string `json:"pod"`
	Container      string `json:"container"`
	BytesPerSecond int64  `json:"bytesPerSecond"`
	LogBytes       int64  `json:"logBytes"`
	Loud           bool   `json:"loud,omitempty"`
}

// Report is the node's NodeReport. Its metadata is whole, so that others' labels survive a write.
type Report struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Status   Status            `json:"status"`
}

// LoadReport returns the node's report, or a blank one, owned by the Node as it is now.
func (c *Client) LoadReport(ctx context.Context) (*Report, error) {
	uid, err := c.nodeUID(ctx)
	if err != nil {
		return nil, err
	}
	report := &Report{TypeMeta: metav1.TypeMeta{APIVersion: "sweepd.io/v1alpha1", Kind: "NodeReport"}}
	err = read(ctx, operation{"get", reports}, c.reportRequest(http.MethodGet).Name(c.node), report)
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, c.problems.track(ctx, reports, err)
	}
	report.Metadata.Name, report.Metadata.ManagedFields = c.node, nil
	report.Metadata.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: c.node, UID: uid}}
	return report, nil
}

// KubeletPeak reads what earlier agents have learnt of the kubelet.
func (c *Client) KubeletPeak(ctx context.Context) (KubeletPeak, error) {
	var report Report
	err := read(ctx, operation{"get", reports}, c.reportRequest(http.MethodGet).Name(c.node), &report)
	return report.Status.KubeletPeak, err
}

// SaveReport writes a loaded report. That takes one request, unless someone else has changed or deleted it.
func (c *Client) SaveReport(ctx context.Context, report *Report) error {
	err := c.SaveReportIfUnchanged(ctx, report)
	deleted := apierrors.IsNotFound(err) && report.Metadata.ResourceVersion != ""
	if codeOf(err) == http.StatusConflict || deleted {
		fresh, loadErr := c.LoadReport(ctx)
		if loadErr != nil {
			return loadErr
		}
		report.Metadata = fresh.Metadata
		err = c.SaveReportIfUnchanged(ctx, report)
	}
	return c.problems.track(ctx, reports, err)
}

// SaveReportIfUnchanged writes a loaded report, and fails if someone else has written it since.
func (c *Client) SaveReportIfUnchanged(ctx context.Context, report *Report) error {
	verb, request := "update", c.reportRequest(http.MethodPut).Name(c.node)
	if report.Metadata.ResourceVersion == "" {
		verb, request = "create", c.reportRequest(http.MethodPost)
	}
	var stored metadataJSON
	if err := send(ctx, operation{verb, reports}, request, report, &stored); err != nil {
		return err
	}
	report.Metadata = stored.Metadata
	report.Metadata.ManagedFields = nil
	return nil
}

func (c *Client) reportRequest(method string) *rest.Request {
	return c.request(method).AbsPath(reportsAPI).Resource(reports)
}
