package server

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/sweepd/sweepd/logapi"
)

const (
	// recheckInterval is how long an answer can outlast the right to it.
	recheckInterval = 5 * time.Second
	// maxFollowTime is how long a follow can outlast the caller's credential or groups, which only a new request shows.
	maxFollowTime = 10 * time.Minute
)

// permanentNamespaces cannot be deleted, and static pods in them are older than they are.
var permanentNamespaces = []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic}

// access decides who sees what.
type access struct {
	authorizer authorizer.UnconditionalAuthorizer
	namespaces corev1client.NamespaceInterface
}

// grant is what a caller may see.
type grant struct {
	// rights are checked again for as long as the answer lasts.
	rights []authorizer.AttributesRecord
	// notBefore is when the namespace was made. A pod from before then belonged to another namespace of that name.
	// It is zero for a caller who may read logs in all namespaces.
	notBefore time.Time
}

// rightToLogs is what `kubectl logs` needs. An empty namespace means all, and an empty pod all of them.
func rightToLogs(caller user.Info, namespace, pod string) authorizer.AttributesRecord {
	return authorizer.AttributesRecord{
		User: caller, ResourceRequest: true, Verb: "get",
		APIVersion: "v1", Resource: "pods", Subresource: "log", Namespace: namespace, Name: pod,
	}
}

// authorizeLogs authorizes first, so that a refusal does not tell whether the namespace exists.
func (a access) authorizeLogs(ctx context.Context, caller user.Info, selection logapi.Selection) (grant, error) {
	own := grant{rights: []authorizer.AttributesRecord{rightToLogs(caller, selection.Namespace, selection.Pod)}}
	if err := a.check(ctx, own); err != nil {
		return grant{}, err
	}
	if selection.Namespace == "" || slices.Contains(permanentNamespaces, selection.Namespace) {
		return own, nil
	}
	everywhere := grant{rights: []authorizer.AttributesRecord{rightToLogs(caller, "", selection.Pod)}}
	if err := a.check(ctx, everywhere); logapi.CodeOf(err) != http.StatusForbidden {
		return everywhere, err
	}
	namespace, err := a.namespaces.Get(ctx, selection.Namespace, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		// A rule that merely names a deleted namespace may be meant for its next owner.
		return grant{}, logapi.Errorf(http.StatusForbidden, "there is no namespace %s", selection.Namespace)
	} else if err != nil {
		return grant{}, logapi.Errorf(http.StatusServiceUnavailable, "the log API cannot read the namespace: %v", err)
	}
	own.notBefore = namespace.CreationTimestamp.Time
	return own, nil
}

// authorizeDoctor is for administrators, since findings name pods of any namespace.
func (a access) authorizeDoctor(ctx context.Context, caller user.Info) (grant, error) {
	g := grant{rights: []authorizer.AttributesRecord{
		{User: caller, ResourceRequest: true, Verb: "list", APIGroup: reports.Group, APIVersion: reports.Version, Resource: reports.Resource},
		rightToLogs(caller, "", ""),
	}}
	return g, a.check(ctx, g)
}

func (a access) check(ctx context.Context, g grant) error {
	for _, right := range g.rights {
		switch decision, _, err := a.authorizer.Authorize(ctx, right); {
		case decision == authorizer.DecisionAllow:
		case err != nil:
			return logapi.Errorf(http.StatusServiceUnavailable, "the log API cannot ask the API server what you may see: %v", err)
		default:
			return denial(right)
		}
	}
	return nil
}

func denial(right authorizer.AttributesRecord) error {
	what, where, advice := right.Resource, "in all namespaces", ""
	if right.Subresource != "" {
		what += "/" + right.Subresource
	}
	if right.Name != "" {
		what += " of the pod " + right.Name
	}
	switch {
	case right.APIGroup != "":
		where = "of the cluster"
	case right.Namespace == "":
		advice = "; name yours with -n"
	default:
		where = "in the namespace " + right.Namespace
	}
	message := fmt.Sprintf("forbidden: user %q cannot %s %s %s%s", right.User.GetName(), right.Verb, what, where, advice)
	return &logapi.StatusError{Code: http.StatusForbidden, Message: message}
}

// whileAuthorized returns a context that ends once the grant no longer holds, or cannot be checked.
func (a access) whileAuthorized(ctx context.Context, g grant) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		_ = wait.PollUntilContextCancel(ctx, recheckInterval, false, func(ctx context.Context) (bool, error) {
			ctx, cancel := context.WithTimeout(ctx, 2*recheckInterval)
			defer cancel()
			return false, a.check(ctx, g)
		})
	}()
	return ctx, cancel
}
