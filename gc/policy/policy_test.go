package policy

import (
	"cmp"
	"log/slog"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/test/apistub"
	"github.com/sweepd/sweepd/test/program"
)

var jobs = apicache.Resource{
	GroupVersionResource: schema.GroupVersionResource{Group: "batch", Resource: "jobs"}, APIVersion: "batch/v1", Kind: "Job",
}

func newPolicy(t *testing.T, expiry config.Expiry, client *apicache.Client, record func(gc.Event)) *Policy {
	p, err := New(config.Controller{Expiry: expiry}, client, gc.NewDeleter(gc.Options{Record: record}), slog.New(slog.DiscardHandler))
	program.Must(t, err)
	return p
}

// metaWith reads KEY=VALUE as an annotation, and label:KEY=VALUE as a label.
func metaWith(pairs string) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Name: "a", UID: "a"}
	for pair := range strings.FieldsSeq(pairs) {
		key, value, _ := strings.Cut(pair, "=")
		if key, isLabel := strings.CutPrefix(key, "label:"); isLabel {
			metav1.SetMetaDataLabel(&meta, key, value)
		} else {
			metav1.SetMetaDataAnnotation(&meta, key, value)
		}
	}
	return meta
}

func TestWhatAnObjectSaysOfItselfWinsOverTheDefaults(t *testing.T) {
	p := newPolicy(t, config.Expiry{AnnotationPrefix: ownPrefix, Resources: []string{"jobs.batch"}}, nil, nil)
	for pairs, want := range map[string]Decision{
		"":                                  {By: Defaults},
		"sweepd.io/collect=yes":             {By: Defaults},
		"sweepd.io/log-max-size.app=1Mi":    {By: Defaults},
		"swagger.io/ttl=1 label:app=sweepd": {By: Defaults},
		"sweepd.io/collect=false":           {By: Nobody, Reason: ReasonOptedOut},
		"sweepd.io/on-delete-job=a/b":       {By: Nobody, Reason: ReasonWantsCleanup},
		"sweepd.io/on-delete-job=a/b sweepd.io/ttl=7d": {By: Lease, Reason: ReasonLease},
		"sweepd.io/ttl=7d":                       {By: Lease, Reason: ReasonLease},
		"sweepd.io/ttl=forever":                  {By: Lease, Reason: ReasonLease},
		"sweepd.io/expires= sweepd.io/collect=0": {By: Lease, Reason: ReasonLease},
		"sweepd.io/ttl=1s label:sweepd.io/keep":  {By: Nobody, Reason: "keep"},
		"sweepd.io/collect=never":                {By: Nobody, Reason: ReasonBadKeys},
		"label:sweepd.io/ttl=2s":                 {By: Nobody, Reason: ReasonBadKeys},
		"sweepd.io/ttl=1s sweepd.io/on-delete=a": {By: Nobody, Reason: ReasonBadKeys},
	} {
		if got := p.Decide(p.Read(jobs, &batchv1.Job{ObjectMeta: metaWith(pairs)})); got != want {
			t.Errorf("%s: got %+v, want %+v", pairs, got, want)
		}
		var job batchv1.Job
		job.Spec.Template.ObjectMeta = metaWith(pairs)
		if got := p.Decide(p.Read(jobs, &job)); (got.By == Defaults) != (want.By == Defaults) {
			t.Errorf("%s on the pod template: got %+v", pairs, got)
		}
	}
}

func TestEverySwitchTakesTheSameSpellings(t *testing.T) {
	for _, text := range []string{"true", "True", "YES", "on", "1", "false", "FALSE", "no", "Off", "0"} {
		want, err := units.ParseSwitch(text)
		meta := new(metaWith("sweepd.io/keep=" + text + " sweepd.io/keep-contents=" + text + " sweepd.io/collect=" + text))
		if err != nil || gc.ObjectOf("", "", meta).Keep != want || keepsContents(meta) != want || OptsIn(meta) != want {
			t.Errorf("%s is not %t everywhere: %v", text, want, err)
		}
	}
}

func TestBadKeysAreNamed(t *testing.T) {
	for _, c := range []struct{ prefix, pairs, want string }{
		{"", "sweepd.io/kep=true", "did you mean sweepd.io/keep"},
		{"", "sweepd.io/Keep=true", "did you mean sweepd.io/keep"},
		{"", "sweep.io/keep=true", "did you mean sweepd.io/keep"},
		{"", "seepd.io/keep=true", "did you mean sweepd.io/keep"},
		{"", "label:sweepd.com/keep=true", "did you mean sweepd.io/keep"},
		{"", "sweepd/ttl=1h", "did you mean sweepd.io/ttl"},
		{"", "sweepd.io.keep=true", "did you mean sweepd.io/keep"},
		{"", "sweepd.io/retry-attempt=3", "did you mean sweepd.io/retry-attempts"},
		{"", "sweepd.io/protect=true", "the annotation sweepd.io/protect is not known"},
		{"", "label:sweepd.io/collect=false", "the label sweepd.io/collect counts only as an annotation"},
		{"", "sweepd.io/keep-contents=true", "counts only on a namespace"},
		{"", "sweepd.io/ttl=1h", "expiry.resources lacks jobs.batch"},
		{"example.com", "sweepd.io/ttl=1h", "did you mean example.com/ttl"},
		{"example.com", "example.com/on-delete-jobs=a", "did you mean example.com/on-delete-job"},
		{"example.com", "example.com/url=a example.com/team=b", ""},
	} {
		p := newPolicy(t, config.Expiry{AnnotationPrefix: cmp.Or(c.prefix, ownPrefix)}, nil, nil)
		if got := p.Read(jobs, new(metaWith(c.pairs))).BadKeys; !strings.HasSuffix(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", c.pairs, got, c.want)
		}
	}
}

func TestOneEventNamesAllBadKeys(t *testing.T) {
	var events []gc.Event
	p := newPolicy(t, config.DefaultController().Expiry, nil, func(e gc.Event) { events = append(events, e) })
	for range 10 {
		p.Read(jobs, new(metaWith("sweepd.io/kep=true label:sweepd.io/ttl=1h sweepd.io/collect=maybe")))
	}
	if len(events) != 1 || !events[0].Warning {
		t.Fatalf("got %+v", events)
	}
	for _, key := range []string{"sweepd.io/kep", "sweepd.io/ttl", "sweepd.io/collect"} {
		if !strings.Contains(events[0].Message, key) {
			t.Errorf("%s is not in %q", key, events[0].Message)
		}
	}
}

func TestANamespaceProtectsItsContentsAndAnUnknownOneToo(t *testing.T) {
	namespace := func(name, key string) string {
		return "{apiVersion: v1, kind: Namespace, metadata: {name: " + name + ", annotations: {" + key + ": 'true'}}}"
	}
	cluster := apistub.Start(t,
		namespace("kept", "sweepd.io/keep"), namespace("vault", "sweepd.io/keep-contents"), namespace("slip", "sweepd.io/keepContent"))
	client, err := apicache.NewClient(cluster.Config(), slog.New(slog.DiscardHandler), apicache.NewMetrics(nil))
	if err != nil {
		t.Fatal(err)
	}
	p, listed := newPolicy(t, config.DefaultController().Expiry, client, nil), make(chan string, 1)
	p.subscribers = append(p.subscribers, func(name string) { listed <- name })
	reasonIn := func(name string) string { return p.Decide(Object{Object: gc.Object{Namespace: name}}).Reason }
	if got := reasonIn("default"); got != ReasonNamespaceUnknown {
		t.Errorf("before the listing: got %q", got)
	}
	apistub.Run(t, p.Run)
	<-listed
	for name, want := range map[string]string{
		"default": "", "kept": "", "vault": ReasonKeepContents, "slip": ReasonKeepContents, "new": ReasonNamespaceUnknown,
	} {
		if got := reasonIn(name); got != want {
			t.Errorf("in %s: got %q, want %q", name, got, want)
		}
	}
}
