//go:build e2e

package logapi

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/filter"
	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
)

// secret is what the pods print whose logs a user must not see.
const secret = "hunter2"

// startSecret starts a pod that prints the secret, and returns the request for its lines.
func (u user) startSecret(name string) logapi.Request {
	u.Helper()
	u.startPod("name: "+name+", labels: {app: vault}", cluster.Node, "echo "+secret+"; sleep 1000")
	u.await(secret, "logs "+name)
	uid := u.kubectl("get", "pod", name, "--output=jsonpath={.metadata.uid}")
	return logapi.Request{Namespace: u.namespace, Node: cluster.Node, Pod: name, UID: uid, Container: "main", Filter: filter.Filter{Tail: -1}}
}

// get sends a request past the plugin and its checks, and returns the answer or the error.
func (u user) get(path string, values url.Values) string {
	answer, err := program.Try("", "kubectl", "--token="+u.token, "get", "--raw", path+"?nodeTimeout=1m&"+values.Encode())
	if err != nil {
		_, said, _ := strings.Cut(err.Error(), "exit status")
		return answer + said
	}
	return answer
}

func (u user) read(request logapi.Request) string {
	return u.get(logapi.Read.Path(request.Namespace), request.Values())
}

func (u user) cannotRead(message string, request logapi.Request) {
	u.Helper()
	if got := u.read(request); strings.Contains(got, secret) || !strings.Contains(got, message) {
		u.Errorf("%+v: got %q, want %q", request, got, message)
	}
}

func testOtherNamespaces(t *testing.T) {
	owner, other := newTenant(t, "bank"), newTenant(t, "neighbour")
	request := owner.startSecret("vault")
	if got := owner.read(request); !strings.Contains(got, secret) {
		t.Fatalf("its owner cannot read the pod either: %q", got)
	}

	for _, line := range []string{"logs vault", "logs -l app=vault", "logs -l app=vault -f", "logs deploy/vault", "pods", "top"} {
		other.fails(1, `user "system:serviceaccount:default:neighbour" cannot get pods/log`, line+" -n bank")
		other.fails(1, "in all namespaces; name yours with -n", line+" -A")
	}
	user{T: t}.fails(1, `user "jane" cannot get pods/log`, "logs vault -n bank --as jane")
	other.fails(1, "no pod with the labels app=vault in the namespace neighbour has logs", "logs -l app=vault")
	other.fails(2, "is neither POD nor TYPE/NAME", "logs ../bank/vault")
	other.fails(2, "is not a valid pod name", "logs bank_vault")

	// The message is the same whether or not the pod, or the namespace, exists.
	generic := strings.NewReplacer("vault", "P", "safe", "P", "bank", "N", "nowhere", "N")
	for _, line := range []string{"logs safe -n bank", "logs safe -n nowhere"} {
		if got, want := generic.Replace(other.try(line).stderr), generic.Replace(other.try("logs vault -n bank").stderr); got != want {
			t.Errorf("%s says %q, and an existing pod %q", line, got, want)
		}
	}

	other.cannotRead("cannot get pods/log", request)
	own := request
	own.Namespace = other.namespace
	other.cannotRead("no longer has these logs", own)
	path := "../bank_vault_" + request.UID
	for _, crafted := range []struct{ pod, uid, container string }{
		{"x/" + path, request.UID, "main"}, {"x", "x/" + path, "main"}, {"x", "x", path + "/main"},
	} {
		own.Pod, own.UID, own.Container = crafted.pod, crafted.uid, crafted.container
		other.cannotRead("is not a valid", own)
	}
	for _, got := range []string{
		other.get(logapi.Find.Path(other.namespace), url.Values{"namespace": {"bank"}}),
		other.get(logapi.Find.Path(""), url.Values{"namespace": {other.namespace}}),
		other.get(logapi.Changes.Path("bank"), nil),
	} {
		if strings.Contains(got, request.UID) || !strings.Contains(got, "answered") && !strings.Contains(got, "cannot get pods/log") {
			t.Errorf("got %q", got)
		}
	}
}

func testResourceNames(t *testing.T) {
	owner := newTenant(t, "named")
	owner.startSecret("allowed")
	hidden := owner.startSecret("hidden")
	guest := newUser(t, "guest", owner.namespace)
	owner.kubectl("create", "role", "one-pod", "--verb=get", "--resource=pods/log", "--resource-name=allowed")
	owner.grant("guest", "--role=one-pod", "--serviceaccount=default:guest")

	guest.await(secret, "logs allowed")
	guest.fails(1, "cannot get pods/log of the pod hidden in the namespace named", "logs hidden")
	guest.fails(1, "cannot get pods/log in the namespace named", "logs -l app=vault")
	guest.fails(1, "cannot get pods/log in the namespace named", "pods")
	hidden.Pod = "allowed"
	guest.cannotRead("no longer has these logs", hidden)
}

func testNamespaceMadeAgain(t *testing.T) {
	before := newTenant(t, "reused")
	request := before.startSecret("vault")
	cluster.Kubectl(t, "delete", "namespace", "reused", "--timeout="+patience.String())
	user{T: t}.await(secret, "logs vault -n reused")
	before.fails(1, "cannot get pods/log", "logs vault")

	cluster.Kubectl(t, "create", "namespace", "reused")
	after := newUser(t, "successor", "reused")
	after.grant("view", "--clusterrole=view", "--serviceaccount=default:successor")
	after.startPod("name: vault, labels: {app: vault}", cluster.Node, "echo fresh; sleep 1000")
	after.await("fresh", "logs vault")
	for _, line := range []string{"logs vault --all-runs", "logs -l app=vault -o raw"} {
		if r := after.prints("fresh\n", line); r.stderr != "" {
			t.Errorf("%s said: %s", line, r.stderr)
		}
	}
	if r := after.try("pods -o json"); strings.Contains(r.stdout, request.UID) {
		t.Errorf("the old pod is listed: %s", r.stdout)
	}
	after.fails(1, "no pod vault in the namespace reused has logs", "logs vault --uid "+request.UID)
	after.cannotRead("no longer has these logs", request)
	request.NotBefore = time.Unix(1, 0)
	after.cannotRead("no longer has these logs", request)
	user{T: t}.prints(secret+"\n", "logs vault -n reused --uid "+request.UID)
}

func testWithdrawnRight(t *testing.T) {
	u := newTenant(t, "leaver")
	u.startSecret("vault")
	byName, named := u.start("logs vault -f")
	byLabel, labelled := u.start("logs -l app=vault -f")
	awaitText(t, named, secret)
	awaitText(t, labelled, secret)
	u.kubectl("delete", "rolebinding", "view")
	for _, follower := range []*program.Process{byName, byLabel} {
		if status := awaitEnd(t, follower); status != 1 || !strings.Contains(follower.Log.String(), "cannot get pods/log") {
			t.Errorf("exit status %d: %s", status, &follower.Log)
		}
	}
}

// testDirectCalls goes round the API server, as a pod of this cluster could.
func testDirectCalls(t *testing.T) {
	u := newTenant(t, "direct")
	request := u.startSecret("vault")
	selfSigned, err := logapi.NewCertificate("front-proxy")
	program.Must(t, err)
	agent := cluster.Kubectl(t, "get", "nodereport", cluster.Node, `--output=jsonpath={.metadata.annotations.sweepd\.io/log-address}`)
	logAPI := strings.TrimPrefix(chart.Pods(t, "logapi")[0].URL, "http://")
	query := "?namespace=direct&" + request.Values().Encode()

	for _, certificates := range [][]tls.Certificate{nil, {selfSigned}} {
		client := http.Client{Timeout: patience, Transport: &http.Transport{
			DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true, Certificates: certificates},
		}}
		for address, want := range map[string]string{
			agent + "/" + string(logapi.Read):   `remote error: tls: (certificate required|bad certificate)|connection reset|broken pipe`,
			logAPI + logapi.Read.Path("direct"): `^401 .*only through the API server`,
		} {
			call, err := http.NewRequest(http.MethodGet, "https://"+address+query, nil)
			program.Must(t, err)
			call.Header = http.Header{"X-Remote-User": {"admin"}, "X-Remote-Group": {"system:masters"}, "Authorization": {"Bearer " + u.token}}
			wantMatch(t, outcome(client.Do(call)), want)
		}
	}
}

func outcome(response *http.Response, err error) string {
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(body), err)
}
