package server

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/sweepd/sweepd/logapi"
)

// certificate is the log API's own, for the API server and the agents alike. The first replica makes it, and the
// others find it in a Secret. The APIService holds its public half, and both kinds of peer trust what stands there.
type certificate struct {
	client          kubernetes.Interface
	namespace, name string
	log             *slog.Logger
	current         atomic.Pointer[tls.Certificate]
}

// sync makes the certificate if the Secret has none, and publishes it.
func (c *certificate) sync(ctx context.Context) error {
	secrets := c.client.CoreV1().Secrets(c.namespace)
	secret, err := secrets.Get(ctx, c.name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if len(secret.Data[corev1.TLSCertKey]) == 0 {
		public, private, err := logapi.NewCertificatePEM(c.name + "." + c.namespace + ".svc")
		if err != nil {
			return err
		}
		secret.Data = map[string][]byte{corev1.TLSCertKey: public, corev1.TLSPrivateKeyKey: private}
		// A conflict means that another replica was first.
		if secret, err = secrets.Update(ctx, secret, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return fmt.Errorf("the Secret %s: %w", c.name, err)
	}
	if err := c.publish(ctx, secret.Data[corev1.TLSCertKey]); err != nil {
		return err
	}
	c.current.Store(&pair)
	return nil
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
		err := c.sync(ctx)
		if err != nil && ctx.Err() == nil {
			c.log.Warn("could not load or publish the certificate", "err", err)
		}
		return err == nil, nil
	})
}
