//go:build e2e

package bucket

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/sweepd/sweepd/test/cluster"
)

const requestID = "7f3a91c2-5b1e-4c0d-9a77-0e5d1c2b3a4f"

// startServices has one request pass two Deployments of shop, one on each node. Another namespace logs the same ID.
func startServices(t *testing.T, shop, other tenant) {
	start := func(u tenant, name, node, line string) {
		script := fmt.Sprintf(`trap exit TERM; for i in 1 2 3; do echo %[1]s $i; done; echo '%[2]s'; for i in 4 5 6; do echo %[1]s $i; done; sleep 1000 & wait`, name, line)
		u.apply(t, fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s, labels: {app: %[1]s}}, spec: {selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: %[2]s}}}`, name, podSpec(node, script)))
	}
	start(other, "ledger", cluster.SecondNode, "secret "+requestID)
	start(shop, "gateway", cluster.SecondNode, `{"level":"info","request":{"id":"`+requestID+`"}}`)
	shop.await(t, "logs deploy/gateway", "gateway 6", 1)
	start(shop, "cart", cluster.Node, "level=error request.id="+requestID)
	shop.await(t, "logs deploy/cart", "cart 6", 1)
	other.await(t, "logs deploy/ledger", "ledger 6", 1)
}

// testSearch runs while the second node is deleted.
func testSearch(t *testing.T, shop, other tenant) {
	t.Cleanup(func() {
		cluster.Kubectl(t, "delete", "deployments", "--all-namespaces", "--selector=app in (gateway,cart,ledger)")
	})
	gateway := `[gateway] {"level":"info","request":{"id":"` + requestID + `"}}` + "\n"
	cart := "[cart] level=error request.id=" + requestID + "\n"
	podName := regexp.MustCompile(`pod/([a-z]+)-[^/]+/main`)
	for line, want := range map[string]string{
		"search -C 1 " + strings.ToUpper(requestID): "[gateway] gateway 3\n" + gateway + "[gateway] gateway 4\n--\n[cart] cart 3\n" + cart + "[cart] cart 4\n",
		"search request.id=" + requestID:            gateway + cart,
		"search level>=warn -l app":                 cart,
		"search --count " + requestID:               "LINES   CONTAINER\n1       cart\n1       gateway\n2       total\n",
		"search secret":                             "",
		"logs deploy/gateway -q " + requestID:       gateway,
	} {
		if r := shop.run(line); r.status != 0 || podName.ReplaceAllString(r.stdout, "$1") != want {
			t.Errorf("%s: %s\n%s", line, r, r.stdout)
		}
	}
	if r := other.run("search -o raw " + requestID); r.status != 0 || r.stdout != "secret "+requestID+"\n" {
		t.Errorf("the other namespace's own search: %s", r)
	}
	for _, line := range []string{"search -n other " + requestID, "search -A " + requestID} {
		if r := shop.run(line); r.status == 0 || r.stdout != "" {
			t.Errorf("%s: %s", line, r)
		}
	}
	if r := shop.run("search (" + requestID); r.status != 2 || !strings.Contains(r.stderr, "at character 1: this ( is never closed") {
		t.Errorf("a bad query: %s", r)
	}
}
