package kubelet

import (
	"crypto/tls"
	"crypto/x509"
	"net/netip"
	"slices"

	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/units"
)

const (
	// leastUnverifiedSize keeps a false answer from making the node rotate without pause.
	leastUnverifiedSize = int64(256 * units.Ki)
	// maxPeakFiles keeps a total from overflowing.
	maxPeakFiles = 1 << 19
)

// raisedPeak returns the peak with those limits taken in.
func raisedPeak(peak nodeapi.KubeletPeak, limits config.LogLimits) nodeapi.KubeletPeak {
	// Such a kubelet does not rotate. To remember that would switch every later limit off.
	if limits.MaxSize >= config.UnlimitedSize {
		return peak
	}
	files := min(limits.MaxFiles, maxPeakFiles)
	return nodeapi.KubeletPeak{
		MaxSizeBytes: max(peak.MaxSizeBytes, int64(limits.MaxSize)),
		MaxFiles:     max(peak.MaxFiles, files),
		TotalBytes:   max(peak.TotalBytes, int64(limits.MaxSize)*int64(files)),
	}
}

// raise keeps the limits of an unverified kubelet from keeping less than its earlier
// answers or its defaults. Anybody who takes the kubelet's port could have given them.
//
// A lower size is followed where more files can make up for it, since the kubelet would otherwise rotate first.
func (e *Effective) raise(settings config.Agent, peak nodeapi.KubeletPeak) {
	peak = raisedPeak(peak, config.DefaultLogLimits())
	size, files := e.MaxSize, e.MaxFiles
	if e.MaxSizeSource == FromKubelet {
		size = max(size, leastUnverifiedSize)
		if setsCount(settings) {
			size = max(size, peak.MaxSizeBytes)
		}
	}
	if e.MaxFilesSource == FromKubelet {
		files = max(files, peak.MaxFiles)
		if e.MaxSizeSource == FromKubelet {
			files = max(files, int(min((peak.TotalBytes+size-1)/size, maxPeakFiles)))
		}
	}
	if size != e.MaxSize {
		e.MaxSize, e.MaxSizeSource = size, Raised
	}
	if files != e.MaxFiles {
		e.MaxFiles, e.MaxFilesSource = files, Raised
	}
	if e.Has(Raised) {
		e.Problem = "the kubelet's certificate cannot be verified, so its answer may not lower what is kept"
	}
}

// setsCount reports whether the count of files is fixed for any namespace.
func setsCount(settings config.Agent) bool {
	fixes := func(o config.NamespaceOverride) bool { return o.ContainerLogMaxFiles != nil }
	return settings.ContainerLogMaxFiles != nil || slices.ContainsFunc(settings.NamespaceOverrides, fixes)
}

// atMostDefault lowers each threshold to the kubelet's default, for a filesystem of that size. A false one would have logs dropped.
func (e Eviction) atMostDefault(bytes, inodes int64) Eviction {
	lower := func(given, byDefault config.Threshold, capacity int64) config.Threshold {
		if given.Of(capacity) > byDefault.Of(capacity) {
			return byDefault
		}
		return given
	}
	defaults := defaultEviction()
	e.NodeBytes, e.NodeInodes = lower(e.NodeBytes, defaults.NodeBytes, bytes), lower(e.NodeInodes, defaults.NodeInodes, inodes)
	e.ImageBytes, e.ImageInodes = lower(e.ImageBytes, defaults.ImageBytes, bytes), lower(e.ImageInodes, defaults.ImageInodes, inodes)
	return e
}

// OverstatesEviction reports whether an unverified answer has thresholds that are not followed, on a filesystem of that size.
func (a Answer) OverstatesEviction(bytes, inodes int64) bool {
	return a.Unverified && a.Eviction.atMostDefault(bytes, inodes) != a.Eviction
}

// isSignedFor reports whether one of the roots vouches for the server of a connection at that address.
func isSignedFor(connection *tls.ConnectionState, address netip.Addr, roots *x509.CertPool) bool {
	options := x509.VerifyOptions{DNSName: address.String(), Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range connection.PeerCertificates[1:] {
		options.Intermediates.AddCert(certificate)
	}
	_, err := connection.PeerCertificates[0].Verify(options)
	return err == nil
}
