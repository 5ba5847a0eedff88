package apicache

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/test/program"
)

func TestAPageIsBoundedInBytesWhateverTheObjectsSizes(t *testing.T) {
	// The small ones lead to a long page, just where the large ones begin. One is larger than any page may be.
	small := slices.Repeat([]int{10}, 600)
	sizes := slices.Concat(small, slices.Repeat([]int{300_000}, 30), []int{maxPageBytes + 1}, small)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		from, _ := strconv.Atoi(r.URL.Query().Get("continue"))
		limit, _ := strconv.Atoi(r.URL.Query().Get("limit"))
		list := corev1.ConfigMapList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMapList"}}
		for i := from; i < min(from+limit, len(sizes)); i++ {
			list.Items = append(list.Items, corev1.ConfigMap{Data: map[string]string{"blob": strings.Repeat("x", sizes[i])}})
		}
		if from+limit < len(sizes) {
			list.Continue = fmt.Sprint(from + limit)
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(list) // The client gives up some pages.
	}))
	defer server.Close()
	client, err := NewClient(&rest.Config{Host: server.URL}, slog.New(slog.DiscardHandler), NewMetrics(nil))
	program.Must(t, err)

	configMaps, requests := From(client.Typed.CoreV1().ConfigMaps("")), 0
	checked := Source{list: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		requests++
		page, err := configMaps.list(ctx, options)
		if err == nil && meta.LenList(page) > 1 && page.(*corev1.ConfigMapList).Size() > maxPageBytes {
			t.Errorf("a page of %d objects has %d bytes", meta.LenList(page), page.(*corev1.ConfigMapList).Size())
		}
		return page, err
	}}
	var seen []int
	_, err = Each(t.Context(), checked, metav1.ListOptions{}, func(c *corev1.ConfigMap) { seen = append(seen, len(c.Data["blob"])) })
	program.Must(t, err)
	if !slices.Equal(seen, sizes) || requests > 40 {
		t.Errorf("saw %d of %d objects, in %d requests", len(seen), len(sizes), requests)
	}
}
