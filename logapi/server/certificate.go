package server

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/cert"

	"github.com/sweepd/sweepd/logapi"
)

const (
	certificateLifetime = 90 * 24 * time.Hour
	// renewalAge leaves a month in which renewals may fail.
	renewalAge = 60 * 24 * time.Hour
	// switchDelay gives the API servers time to load a new certificate, before it is shown to them.
	switchDelay = 20 * time.Second
	// overlap is how long the previous certificate stays trusted. Every replica has switched by then.
	overlap = 10 * time.Minute
	// previousKey holds that certificate in the Secret, without its key.
	previousKey = "previous.crt"
)

// certificate is the log API's own, for the API server and the agents alike. One replica makes or renews it, and the
// others find it in a Secret. The APIService holds its public half, and both kinds of peer trust what stands there.
type certificate struct {
	client          kubernetes.Interface
	namespace, name string
	log             *slog.Logger
	current         atomic.Pointer[tls.Certificate]
}

// sync renews the certificate if that is due, publishes it, and puts it to use.
func (c *certificate) sync(ctx context.Context, now time.Time) error {
	secret, err := c.freshSecret(ctx, now)
	if err != nil {
		return err
	}
	pair, err := c.pairOf(secret)
	if err != nil {
		return err
	}
	age := now.Sub(issueTime(pair.Leaf))
	bundle := secret.Data[corev1.TLSCertKey]
	if age < overlap {
		bundle = slices.Concat(bundle, secret.Data[previousKey])
	}
	if err := c.publish(ctx, bundle); err != nil {
		return err
	}
	if age >= switchDelay || !c.isTrustedBy(bundle, now) {
		c.current.Store(&pair)
	}
	return nil
}

// freshSecret returns the Secret, with a new certificate if it had none or its own was due.
func (c *certificate) freshSecret(ctx context.Context, now time.Time) (*corev1.Secret, error) {
	secrets := c.client.CoreV1().Secrets(c.namespace)
	secret, err := secrets.Get(ctx, c.name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	previous := secret.Data[corev1.TLSCertKey]
	if len(previous) > 0 {
		if pair, err := c.pairOf(secret); err != nil || !isDue(pair.Leaf, now) {
			return secret, err
		}
	}
	public, private, err := logapi.NewCertificatePEM(c.name+"."+c.namespace+".svc", now, now.Add(certificateLifetime))
	if err != nil {
		return nil, err
	}
	secret.Data = map[string][]byte{corev1.TLSCertKey: public, corev1.TLSPrivateKeyKey: private, previousKey: previous}
	// A conflict means that another replica was first.
	return secrets.Update(ctx, secret, metav1.UpdateOptions{})
}

func (c *certificate) pairOf(secret *corev1.Secret) (tls.Certificate, error) {
	pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return pair, fmt.Errorf("the Secret %s: %w", c.name, err)
	}
	return pair, nil
}

// isTrustedBy reports whether the certificate in use is in the bundle, and has not expired.
func (c *certificate) isTrustedBy(bundle []byte, now time.Time) bool {
	current := c.current.Load()
	trusted, _ := cert.ParseCertsPEM(bundle) // A damaged bundle has no certificate.
	return current != nil && now.Before(current.Leaf.NotAfter) && slices.ContainsFunc(trusted, current.Leaf.Equal)
}

func issueTime(c *x509.Certificate) time.Time { return c.NotBefore.Add(logapi.ClockSkew) }

// isDue reports whether a certificate is old, or would last longer than a new one.
func isDue(c *x509.Certificate, now time.Time) bool {
	left := c.NotAfter.Sub(now)
	return left < certificateLifetime-renewalAge || left > certificateLifetime+logapi.ClockSkew
}

// publish writes nothing to etcd if the APIService has the certificate already.
func (c *certificate) publish(ctx context.Context, public []byte) error {
	patch, err := json.Marshal(map[string]map[string][]byte{"spec": {"caBundle": public}})
	if err != nil {
		return err
	}
	request := c.client.CoreV1().RESTClient().Patch(types.MergePatchType).AbsPath("/apis/apiregistration.k8s.io/v1/apiservices", logapi.APIService)
	return request.Body(patch).Do(ctx).Error()
}

// syncWithRetries returns once a sync has succeeded, or ctx has ended.
func (c *certificate) syncWithRetries(ctx context.Context) {
	_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		err := c.sync(ctx, time.Now())
		if err != nil && ctx.Err() == nil {
			c.log.Warn("could not load, renew or publish the certificate", "err", err)
		}
		return err == nil, nil
	})
}
