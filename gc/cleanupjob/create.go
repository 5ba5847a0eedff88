package cleanupjob

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// refusal is a reason not to start a Job that trying again at once would not change.
type refusal struct{ error }

// createJob makes an expiry's Job, held, if the settings and the owners of its script and account allow it.
func (r *Runner) createJob(ctx context.Context, x *pass) (*jobEntry, error) {
	if !r.cfg.Enabled {
		return nil, refusal{errors.New("cleanupJobs.enabled is false in the controller's settings")}
	}
	if err := cmp.Or(x.badOptions, checkImage(r.cfg, x.options.image)); err != nil {
		return nil, refusal{err}
	}
	granted, err := readConsent(ctx, r.Client.Typed, x.namespace, x.options)
	if err != nil {
		return nil, err
	}
	variables, omitted := environment(x.Request)
	x.omitted = omitted

	about, jobs := x.subject, r.Client.Typed.BatchV1().Jobs(x.namespace)
	wanted := newJob(about, x.options, granted, variables)
	whole, err := jobs.Create(ctx, wanted, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) { // Most likely from a pass that did not get to record it.
		whole, err = jobs.Get(ctx, wanted.Name, metav1.GetOptions{})
	}
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil, refusal{fmt.Errorf("the namespace %s is being deleted", x.namespace)}
	} else if err != nil {
		return nil, fmt.Errorf("create the Job: %w", err)
	}
	job := readJob(whole, r.Namespace)
	switch {
	case job == nil || job.subject.Resource != about.Resource:
		return nil, refusal{fmt.Errorf("the name %s/%s is taken by a Job that is not this object's", x.namespace, whole.Name)}
	case job.job.Terminating:
		return nil, fmt.Errorf("an earlier Job %s is still being deleted", job.job)
	}
	return job, nil
}

func readConsent(ctx context.Context, client kubernetes.Interface, namespace string, o jobOptions) (grant, error) {
	script, err := orNil(client.CoreV1().ConfigMaps(namespace).Get(ctx, o.configMap, metav1.GetOptions{}))
	if err != nil {
		return grant{}, fmt.Errorf("read the script: %w", err)
	}
	account, err := orNil(client.CoreV1().ServiceAccounts(namespace).Get(ctx, o.serviceAccount, metav1.GetOptions{}))
	if err != nil {
		return grant{}, fmt.Errorf("read the service account: %w", err)
	}
	granted, err := checkConsent(o, namespace, script, account)
	if err != nil {
		return grant{}, refusal{err}
	}
	return granted, nil
}

// orNil turns "not found" into nil.
func orNil[T any](object *T, err error) (*T, error) {
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}
