package apicache

import (
	"context"
	"errors"
	"io"
	"net/http"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
)

// The API server counts a page in objects, and one object can have a megabyte. So each page's
// length follows from the size of the last, and a page that is too large all the same is given up.
const (
	firstPageLength = 50
	maxPageLength   = 500
	maxPageBytes    = 4 << 20
)

var errPageTooLarge = errors.New("the page is too large")

// Each visits the objects as they are now, a page at a time, and returns the listing's resource version.
func Each[O metav1.Object](ctx context.Context, source Source, options metav1.ListOptions, visit func(O)) (string, error) {
	options.Limit = firstPageLength
	for {
		page, size, err := readPage(ctx, source, options)
		if errors.Is(err, errPageTooLarge) {
			options.Limit = max(options.Limit/8, 1)
			continue
		} else if err != nil {
			return "", err
		}
		err = meta.EachListItem(page, func(item runtime.Object) error {
			visit(item.(O))
			return nil
		})
		if err != nil {
			return "", err
		}
		position, err := meta.ListAccessor(page)
		if err != nil {
			return "", err
		}
		if options.Continue = position.GetContinue(); options.Continue == "" {
			return position.GetResourceVersion(), nil
		}
		halfFull := options.Limit * (maxPageBytes / 2) / max(size, 1)
		options.Limit = min(max(halfFull, 1), maxPageLength)
	}
}

func readPage(ctx context.Context, source Source, options metav1.ListOptions) (page runtime.Object, size int64, err error) {
	meter := &pageMeter{limited: options.Limit > 1}
	ctx = context.WithValue(ctx, pageMeterKey{}, meter)
	ctx = klog.NewContext(ctx, klog.Logger{}) // client-go would log a page that is given up as an error.
	ctx, cancel := context.WithTimeout(ctx, 2*callTimeout)
	defer cancel()
	page, err = source.list(ctx, options)
	return page, meter.size, err
}

type pageMeterKey struct{}

// pageMeter is the body of a page.
type pageMeter struct {
	io.ReadCloser
	size int64
	// limited is false for a page that cannot be made shorter.
	limited bool
}

func (m *pageMeter) Read(buffer []byte) (int, error) {
	n, err := m.ReadCloser.Read(buffer)
	if m.size += int64(n); m.limited && m.size > maxPageBytes {
		return n, errPageTooLarge
	}
	return n, err
}

// meteredTransport reads a response through its request's pageMeter, if there is one.
type meteredTransport struct{ next http.RoundTripper }

func (t meteredTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if meter, isPage := request.Context().Value(pageMeterKey{}).(*pageMeter); isPage && err == nil {
		meter.ReadCloser, meter.size = response.Body, 0
		response.Body = meter
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the connections below.
func (t meteredTransport) WrappedRoundTripper() http.RoundTripper { return t.next }
