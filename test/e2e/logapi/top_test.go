//go:build e2e

package logapi

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
)

// wantShownLoud checks all that marks a loud pod of the first node: top, sweepd status and the NodeReport.
func (u user) wantShownLoud(pod string) {
	wantMatch(u.T, u.await(" yes ", "top").stdout, `\n`+pod+` +main +node-a +\S+/s +yes `)
	for _, agent := range chart.Pods(u.T, chart.Agent) {
		if agent.Node == cluster.Node {
			wantMatch(u.T, chart.Kubectl(u.T, "exec", agent.Name, "--", "sweepd", "status"), "/"+pod+` +main +running,loud `)
		}
	}
	program.Eventually(u, patience, func() error {
		const loudPods = "--output=jsonpath={.status.loudestContainers[?(@.loud==true)].pod}"
		if pods := cluster.Kubectl(u.T, "get", "nodereport", cluster.Node, loudPods); !slices.Contains(strings.Fields(pods), pod) {
			time.Sleep(time.Second)
			return fmt.Errorf("the report's loud pods are %q", pods)
		}
		return nil
	})
}

func testDisks(t *testing.T) {
	// This is more than all the images take, so it shows if it is counted among them.
	const layer = 400 << 20
	u, admin := newTenant(t, "hoarder"), user{T: t}
	u.startPod("name: cache", cluster.Node, fmt.Sprintf("fallocate -l %d /cache; echo full; sleep 1000", layer))
	defer u.kubectl("delete", "pod", "cache")
	u.await("full", "logs cache")

	var disk logapi.Disk
	program.Eventually(t, patience, func() error {
		var list struct{ Items []struct{ Disk logapi.Disk } }
		output := admin.await(`"disk"`, "top -A --by node -o json --node "+cluster.Node).stdout
		program.Must(t, json.Unmarshal([]byte(output), &list))
		if disk = list.Items[0].Disk; disk.WritableLayers.BytesOnDisk() < layer {
			time.Sleep(2 * time.Second)
			return fmt.Errorf("the layer is missing in %s", output)
		}
		return nil
	})
	images := disk.Images.BytesOnDisk()
	sum := disk.LogBytes + disk.WritableLayers.Bytes + images + disk.OtherBytes
	if images < 10<<20 || images >= layer || disk.LogBytes == 0 || sum != disk.UsedBytes {
		t.Errorf("the disk is %+v, with %d bytes of images", disk, images)
	}
	table := admin.await(cluster.SecondNode, "top -A --by node").stdout
	t.Log("\n" + table)
	wantMatch(t, table, `HISTORY +DISK USED +LOGS +WRITABLE +IMAGES +OTHER +READERS +LAG\n(node-[ab] .* \S+i/\S+i( +[\d.]+\w+){4} +\S+ +\S+\n){2}$`)

	own := u.await(cluster.Node, "top --by node -o json")
	if strings.Contains(own.stdout, `"disk"`) || !strings.Contains(own.stderr, "that takes get on pods/log in all namespaces") {
		t.Errorf("a tenant got %+v", own)
	}
	for _, namespace := range []string{"", u.namespace} {
		wantMatch(t, u.get(logapi.Disks.Path(namespace), nil), "cannot get pods/log in all namespaces")
	}
}
