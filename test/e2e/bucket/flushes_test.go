//go:build e2e

package bucket

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sweepd/sweepd/logstore/bucket"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/s3"
)

// testEarlyFlushes needs agents that do not flush by time. One sign makes an agent flush often, so each node gets one.
func testEarlyFlushes(t *testing.T, server *s3.Server, u tenant) {
	identity := cluster.Kubectl(t, "get", "namespace", bucket.IdentityNamespace, "--output=jsonpath={.metadata.uid}")
	stored := func(pod string) s3.Stored {
		packs, err := server.Packs("e2e/v1/" + identity + "/")
		program.Must(t, err)
		found, err := packs.Of(pod)
		program.Must(t, err)
		return found
	}
	pods := map[string]string{"on-tainted": cluster.Node, "on-cordoned": cluster.SecondNode}
	for pod, node := range pods {
		u.startPod(t, pod, node, counter)
	}
	for pod := range pods {
		u.await(t, "logs "+pod, "line 1\n", 1)
	}
	t.Cleanup(func() { cluster.Kubectl(t, "delete", "pods", "--all", "--namespace", u.namespace) })

	for pod := range pods {
		if found := stored(pod); found.Bytes > 0 {
			t.Fatalf("%s was sent for no reason: %+v", pod, found)
		}
	}
	cluster.Kubectl(t, "taint", "node", cluster.Node, "karpenter.sh/disrupted:NoSchedule")
	t.Cleanup(func() { cluster.Kubectl(t, "taint", "node", cluster.Node, "karpenter.sh/disrupted-") })
	cluster.Kubectl(t, "cordon", cluster.SecondNode)
	t.Cleanup(func() { cluster.Kubectl(t, "uncordon", cluster.SecondNode) })
	for pod := range pods {
		program.Eventually(t, patience, func() error {
			if stored(pod).Bytes == 0 {
				return fmt.Errorf("the bucket has nothing of %s", pod)
			}
			return nil
		})
	}

	// SeaweedFS lets whoever writes delete too.
	if r := (tenant{namespace: u.namespace}).run("doctor"); !strings.Contains(r.stdout, "key can also delete") || strings.Contains(r.stdout, "may not watch") {
		t.Errorf("the doctor says: %s%s", r.stdout, r.stderr)
	}
}
