package server

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"

	"github.com/sweepd/sweepd/logapi"
)

var (
	reports = schema.GroupVersionResource{Group: "sweepd.io", Version: "v1alpha1", Resource: "nodereports"}
	nodes   = corev1.SchemeGroupVersion.WithResource("nodes")
)

// directory knows the cluster's nodes, and from their reports where their agents serve.
type directory struct {
	nodes, reports cache.SharedIndexInformer
}

func newDirectory(client metadata.Interface) (*directory, error) {
	watch := func(resource schema.GroupVersionResource) cache.SharedIndexInformer {
		return metadatainformer.NewFilteredMetadataInformer(client, resource, "", 0, nil, nil).Informer()
	}
	d := &directory{nodes: watch(nodes), reports: watch(reports)}
	return d, errors.Join(d.nodes.SetTransform(trim), d.reports.SetTransform(trim))
}

// trim keeps the little that is read of a Node or a report.
func trim(object any) (any, error) {
	whole, ok := object.(*metav1.PartialObjectMetadata)
	if !ok {
		return object, nil
	}
	kept := metav1.ObjectMeta{Name: whole.Name, UID: whole.UID, ResourceVersion: whole.ResourceVersion}
	for _, key := range []string{logapi.AddressAnnotation, logapi.FingerprintAnnotation} {
		if value := whole.Annotations[key]; value != "" {
			metav1.SetMetaDataAnnotation(&kept, key, value)
		}
	}
	if os := whole.Labels[corev1.LabelOSStable]; os != "" && os != "linux" {
		kept.Labels = map[string]string{corev1.LabelOSStable: os}
	}
	return &metav1.PartialObjectMetadata{ObjectMeta: kept}, nil
}

// start returns once both are listed, or ctx has ended.
func (d *directory) start(ctx context.Context) {
	go d.nodes.RunWithContext(ctx)
	go d.reports.RunWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), d.nodes.HasSynced, d.reports.HasSynced)
}

func lookUp(informer cache.SharedIndexInformer, name string) (*metav1.PartialObjectMetadata, bool) {
	object, exists, _ := informer.GetStore().GetByKey(name) // The store never fails.
	if !exists {
		return &metav1.PartialObjectMetadata{}, false
	}
	return object.(*metav1.PartialObjectMetadata), true
}

// agentOf reports false if there is no such node.
func (d *directory) agentOf(node string) (agent, bool) {
	_, exists := lookUp(d.nodes, node)
	report, _ := lookUp(d.reports, node)
	address, _ := netip.ParseAddrPort(report.Annotations[logapi.AddressAnnotation]) // One that is no IP and port counts as none.
	return agent{node: node, address: address, fingerprint: report.Annotations[logapi.FingerprintAnnotation]}, exists
}

// agents returns one for each node, or for the one named.
func (d *directory) agents(only string) (all []agent) {
	names := []string{only}
	if only == "" {
		names = d.nodes.GetStore().ListKeys()
	}
	for _, name := range names {
		if a, exists := d.agentOf(name); exists {
			all = append(all, a)
		}
	}
	slices.SortFunc(all, func(a, b agent) int { return strings.Compare(a.node, b.node) })
	return all
}

// runsLinux reports whether the node could have an agent.
func (d *directory) runsLinux(name string) bool {
	node, _ := lookUp(d.nodes, name)
	return runsLinux(node)
}

// runsLinux takes a Node that trim has passed.
func runsLinux(node *metav1.PartialObjectMetadata) bool {
	return node.Labels[corev1.LabelOSStable] == ""
}
