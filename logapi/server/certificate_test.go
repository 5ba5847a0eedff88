package server

import (
	"crypto/x509"
	"encoding/json"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/test/program"
)

const serviceName = "logapi.sweepd.svc"

func (a *apiServer) newReplica() *certificate {
	return &certificate{client: a.client, namespace: "sweepd", name: "logapi"}
}

// verify checks a certificate as the API server does.
func verify(t *testing.T, bundle []byte, leaf *x509.Certificate, now time.Time) error {
	roots, err := cert.NewPoolFromBytes(bundle)
	program.Must(t, err)
	_, err = leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: serviceName, CurrentTime: now})
	return err
}

func TestTheCertificateExpiresAndIsRenewedWithoutAGap(t *testing.T) {
	api, now := newAPIServer(t), time.Now()
	replicas := []*certificate{api.newReplica(), api.newReplica()}
	for _, replica := range replicas {
		program.Must(t, replica.sync(t.Context(), now))
	}
	first := replicas[0].current.Load().Leaf
	if verify(t, api.caBundle(t), first, now.Add(certificateLifetime+time.Minute)) == nil {
		t.Error("the certificate does not expire")
	}

	due := now.Add(renewalAge)
	for i := -4; i < 60; i++ {
		now = due.Add(time.Duration(i) * syncInterval / 2)
		// The API server may not have loaded what this sync publishes.
		loaded := api.caBundle(t)
		program.Must(t, replicas[i&1].sync(t.Context(), now))
		for _, replica := range replicas {
			leaf := replica.current.Load().Leaf
			program.Must(t, verify(t, loaded, leaf, now))
			program.Must(t, verify(t, api.caBundle(t), leaf, now))
		}
	}
	if verify(t, api.caBundle(t), first, now) == nil {
		t.Error("the first certificate is still trusted")
	}
}

func TestACertificateThatNeverExpiresOrHasExpiredIsReplaced(t *testing.T) {
	now := time.Now()
	for _, expires := range []time.Time{time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC), now.Add(-time.Hour)} {
		public, private, err := logapi.NewCertificatePEM(serviceName, now.Add(-certificateLifetime), expires)
		program.Must(t, err)
		secret, err := json.Marshal(corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: "logapi"}, Data: map[string][]byte{corev1.TLSCertKey: public, corev1.TLSPrivateKeyKey: private},
		})
		program.Must(t, err)
		api := newAPIServer(t)
		api.set("secrets/logapi", string(secret))

		replica := api.newReplica()
		program.Must(t, replica.sync(t.Context(), now))
		leaf := replica.current.Load().Leaf
		program.Must(t, verify(t, api.caBundle(t), leaf, now))
		if leaf.NotAfter.After(now.Add(certificateLifetime)) {
			t.Errorf("the certificate lasts until %s", leaf.NotAfter)
		}
	}
}

func TestEmptyingTheSecretWithdrawsTheCertificateAtOnce(t *testing.T) {
	api, now := newAPIServer(t), time.Now()
	replica := api.newReplica()
	program.Must(t, replica.sync(t.Context(), now))
	leaked := replica.current.Load().Leaf

	api.set("secrets/logapi", `{"metadata": {"name": "logapi"}}`)
	program.Must(t, replica.sync(t.Context(), now))
	program.Must(t, verify(t, api.caBundle(t), replica.current.Load().Leaf, now))
	if verify(t, api.caBundle(t), leaked, now) == nil {
		t.Error("the old certificate is still trusted")
	}
}
