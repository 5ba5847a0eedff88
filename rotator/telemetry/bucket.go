package telemetry

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// BucketOperation is a step of an upload.
type BucketOperation string

// The steps. Their values are label values.
const (
	BucketRead     BucketOperation = "read"
	BucketSpool    BucketOperation = "spool"
	BucketPut      BucketOperation = "put"
	BucketProgress BucketOperation = "progress"
)

var bucketFailures = map[BucketOperation]string{
	BucketRead:     "cannot read a log for the bucket; will try again",
	BucketSpool:    "cannot write a pack to disk; will make smaller ones in memory",
	BucketPut:      "cannot upload to the bucket; will try again. `sweepd doctor` says why",
	BucketProgress: "cannot note what is in the bucket; the next agent would send it again",
}

// UnsentReason is why lines never reached the bucket.
type UnsentReason string

// The reasons. Their values are label values.
const (
	UnsentDropped UnsentReason = "dropped"
	UnsentRemoved UnsentReason = "log_removed"
	UnsentDamaged UnsentReason = "damaged"
)

type bucketMetrics struct {
	uploaded, packs      prometheus.Counter
	bucketErrors, unsent *prometheus.CounterVec
}

func newBucketMetrics(factory promauto.Factory) bucketMetrics {
	m := bucketMetrics{
		uploaded: factory.NewCounter(prometheus.CounterOpts{Name: "sweepd_bucket_uploaded_bytes_total", Help: "Bytes of the packs that the bucket has taken."}),
		packs:    factory.NewCounter(prometheus.CounterOpts{Name: "sweepd_bucket_uploaded_packs_total", Help: "Packs that the bucket has taken."}),
		bucketErrors: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "sweepd_bucket_errors_total", Help: "Failures of the upload to the bucket. Each is tried again.",
		}, []string{"operation"}),
		unsent: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "sweepd_bucket_missed_bytes_total", Help: "Bytes of logs that were gone before they could be uploaded.",
		}, []string{"reason"}),
	}
	for operation := range bucketFailures {
		m.bucketErrors.WithLabelValues(string(operation))
	}
	for _, reason := range []UnsentReason{UnsentDropped, UnsentRemoved, UnsentDamaged} {
		m.unsent.WithLabelValues(string(reason))
	}
	return m
}

// Uploaded counts a pack.
func (m *Metrics) Uploaded(bytes int64) {
	m.packs.Inc()
	m.uploaded.Add(float64(bytes))
}

// Unsent counts bytes that will never reach the bucket.
func (m *Metrics) Unsent(reason UnsentReason, bytes int64) {
	m.unsent.WithLabelValues(string(reason)).Add(float64(bytes))
}

// BucketFailed logs and counts a failure of the upload.
func (r Reporter) BucketFailed(operation BucketOperation, err error) {
	r.bucketErrors.WithLabelValues(string(operation)).Inc()
	r.Log.Error(bucketFailures[operation], "err", err)
}
