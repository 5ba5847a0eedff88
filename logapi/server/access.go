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

// recheckInterval is how long an answer can outlast the right to it.
const recheckInterval = 5 * time.Second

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
	// created holds when each namespace was made. A pod from before then belonged to another namespace of that name.
	created map[string]time.Time
}

func (g grant) notBefore(namespace string) time.Time {
	if slices.Contains(permanentNamespaces, namespace) {
		return time.Time{}
	}
	return g.created[namespace]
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
	g := grant{rights: []authorizer.AttributesRecord{rightToLogs(caller, selection.Namespace, selection.Pod)}}
	err := a.check(ctx, g)
	if err != nil {
		return grant{}, err
	}
	if g.created, err = a.creationTimes(ctx, selection.Namespace); err != nil {
		return grant{}, logapi.Errorf(http.StatusServiceUnavailable, "the log API cannot read namespaces: %v", err)
	}
	if selection.Namespace != "" && len(g.created) == 0 {
		// A rule that merely names a deleted namespace may be meant for its next owner.
		g.rights[0].Namespace = ""
		if a.check(ctx, g) != nil {
			return grant{}, logapi.Errorf(http.StatusForbidden, "there is no namespace %s", selection.Namespace)
		}
	}
	return g, nil
}

// authorizeDoctor is for administrators, since findings name pods of any namespace.
func (a access) authorizeDoctor(ctx context.Context, caller user.Info) (grant, error) {
	g := grant{rights: []authorizer.AttributesRecord{
		{User: caller, ResourceRequest: true, Verb: "list", APIGroup: reports.Group, APIVersion: reports.Version, Resource: reports.Resource},
		rightToLogs(caller, "", ""),
	}}
	return g, a.check(ctx, g)
}

// creationTimes reads one namespace past every cache, or all of them. Reading a container checks its namespace again.
func (a access) creationTimes(ctx context.Context, name string) (map[string]time.Time, error) {
	if name != "" {
		namespace, err := a.namespaces.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		return map[string]time.Time{name: namespace.CreationTimestamp.Time}, nil
	}
	list, err := a.namespaces.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	created := map[string]time.Time{}
	for _, namespace := range list.Items {
		created[namespace.Name] = namespace.CreationTimestamp.Time
	}
	return created, nil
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
