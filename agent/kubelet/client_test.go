package kubelet

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/test/program"
)

// impostor listens at the kubelet's address, and notes what it is sent. It is the API server too.
type impostor struct {
	*httptest.Server
	sent program.Buffer
	// peak is what the NodeReport has.
	peak nodeapi.KubeletPeak
}

func startImpostor(t *testing.T, answer http.HandlerFunc) *impostor {
	i := &impostor{}
	i.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(&i.sent, "%s %s;", r.URL.Path, r.Header.Get("Authorization"))
		answer(w, r)
	}))
	i.Config.ErrorLog = log.New(io.Discard, "", 0)
	i.StartTLS()
	t.Cleanup(i.Close)
	return i
}

func nodeAt(port uint16, addresses ...nodeapi.NodeAddress) (node nodeapi.Node) {
	node.Status.Addresses = addresses
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = port
	return node
}

func (i *impostor) Node(context.Context) (nodeapi.Node, error) {
	own := netip.MustParseAddrPort(i.Listener.Addr().String())
	return nodeAt(own.Port(), nodeapi.NodeAddress{Type: "InternalIP", Address: own.Addr().String()}), nil
}

func (*impostor) Token(_ context.Context, namespace, account string, _ time.Duration) (string, error) {
	return namespace + ":" + account, nil
}

func (i *impostor) KubeletPeak(context.Context) (nodeapi.KubeletPeak, error) { return i.peak, nil }

func (i *impostor) signedByTheCluster() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: i.Certificate().Raw})
}

func (i *impostor) client(t *testing.T, account string, trust rest.TLSClientConfig) *Client {
	credentials := &rest.Config{BearerToken: "own", TLSClientConfig: trust}
	client, err := NewClient(Options{API: i, ServiceAccount: account, Credentials: credentials})
	program.Must(t, err)
	return client
}

func configz(w http.ResponseWriter, _ *http.Request) {
	fmt.Fprint(w, `{"kubeletconfig":{"containerLogMaxSize":"50Mi","containerLogMaxFiles":7}}`)
}

func TestTheAgentsOwnTokenGoesOnlyToAVerifiedKubelet(t *testing.T) {
	for _, test := range []struct {
		account           string
		signed, insecure  bool
		wantSent, wantGot string
	}{
		{account: "sweepd/reader", wantSent: "/configz Bearer sweepd:reader;", wantGot: learnt},
		{signed: true, wantSent: "/configz Bearer own;", wantGot: learnt},
		{wantGot: "unknown: the cluster's CA does not vouch"},
		{insecure: true, wantGot: "unknown: the cluster's CA does not vouch"},
	} {
		kubelet, trust := startImpostor(t, configz), rest.TLSClientConfig{Insecure: test.insecure}
		if test.signed {
			trust.CAData = kubelet.signedByTheCluster()
		}
		got := Resolve(config.DefaultAgent(), Ask(t.Context(), kubelet.client(t, test.account, trust))).String()
		if !strings.Contains(got, test.wantGot) || kubelet.sent.String() != test.wantSent {
			t.Errorf("%+v: got %q after sending %q", test, got, kubelet.sent.String())
		}
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	elsewhere := startImpostor(t, configz)
	kubelet := startImpostor(t, http.RedirectHandler(elsewhere.URL, http.StatusFound).ServeHTTP)
	_, err := kubelet.client(t, "sweepd/reader", rest.TLSClientConfig{}).Settings(t.Context())
	if err == nil || !strings.Contains(err.Error(), "302") || elsewhere.sent.String() != "" {
		t.Errorf("got %v, and the other server %q", err, elsewhere.sent.String())
	}
}

func TestOnlyThisNodesAddressIsTaken(t *testing.T) {
	name := nodeapi.NodeAddress{Type: "Hostname", Address: "localhost"}
	foreign := nodeapi.NodeAddress{Type: "InternalIP", Address: "192.0.2.99"}
	local := nodeapi.NodeAddress{Type: "ExternalIP", Address: "127.0.0.1"}
	for _, test := range []struct {
		node  nodeapi.Node
		inPod bool
		want  string
	}{
		{nodeAt(10250, name, local, foreign), true, "192.0.2.99:10250"},
		{nodeAt(10250, name, local, foreign), false, "127.0.0.1:10250"},
		{nodeAt(10250, name, foreign), false, "check --node-name"},
		{nodeAt(10250, name), true, "no address"},
		{nodeAt(0, local), true, "no address"},
	} {
		if got := fmt.Sprintln(ownAddress(test.node, test.inPod)); !strings.Contains(got, test.want) {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}
