package expiry

// The annotations of an expiring object, without their prefix.
const (
	keyTTL     = "ttl"
	keyExpires = "expires"

	keyLeaseStart  = "lease-start"
	keyExpireAt    = "expire-at"
	keyLeaseStatus = "lease-status"
	keyCleanupJob  = "cleanup-job"

	keyScript         = "on-delete-job"
	keyServiceAccount = "job-service-account"
	keyImage          = "job-image"
	keyWait           = "job-wait"
	keyTimeout        = "job-timeout"
	keyJobTTL         = "job-ttl"
	keyBackoffLimit   = "job-backoff-limit"
	keyFailurePolicy  = "job-failure-policy"
)

// prefix is the part of an annotation's key before the slash.
type prefix string

func (p prefix) key(name string) string { return string(p) + "/" + name }

// lookup returns nil for an annotation that is absent. One that is present but empty is a mistake to report.
func (p prefix) lookup(annotations map[string]string, name string) *string {
	if value, ok := annotations[p.key(name)]; ok {
		return &value
	}
	return nil
}

// request is what the user asks for.
type request struct {
	ttl, expires *string
	// cleanup is whether a Job is to run first.
	cleanup bool
}

// marks are the annotations that the controller writes. Empty means absent.
type marks struct {
	start, expireAt, status, cleanupJob string
}

func (p prefix) read(annotations map[string]string) (request, marks) {
	return request{
			ttl:     p.lookup(annotations, keyTTL),
			expires: p.lookup(annotations, keyExpires),
			cleanup: p.lookup(annotations, keyScript) != nil,
		}, marks{
			start:      annotations[p.key(keyLeaseStart)],
			expireAt:   annotations[p.key(keyExpireAt)],
			status:     annotations[p.key(keyLeaseStatus)],
			cleanupJob: annotations[p.key(keyCleanupJob)],
		}
}

// patch returns the marks as the annotations of a merge patch, where nil removes.
func (p prefix) patch(m marks) map[string]*string {
	patch := map[string]*string{}
	for name, value := range map[string]string{
		keyLeaseStart: m.start, keyExpireAt: m.expireAt, keyLeaseStatus: m.status, keyCleanupJob: m.cleanupJob,
	} {
		patch[p.key(name)] = nil
		if value != "" {
			patch[p.key(name)] = &value
		}
	}
	return patch
}
