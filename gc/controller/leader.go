package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// The times are those of Kubernetes' own controllers.
const (
	leaseName     = "sweepd-controller"
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = 2 * time.Second
)

// election is one replica's part in the election.
type election struct {
	lock *resourcelock.LeaseLock
	log  *slog.Logger
	// known is closed once it is known who leads.
	known chan struct{}
}

// newElection returns an election by the Lease sweepd-controller in namespace.
func newElection(client coordinationv1.LeasesGetter, namespace string, log *slog.Logger) *election {
	host, _ := os.Hostname() // It only helps people to find the leader.
	return &election{log: log, known: make(chan struct{}), lock: &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: leaseName},
		Client:     client,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + rand.String(8)},
	}}
}

// Ready returns an error until it is known who leads. A replica that stands by is ready.
func (e *election) Ready() error {
	select {
	case <-e.known:
		return nil
	default:
		return errors.New("has not read the Lease " + e.lock.Describe() + " yet")
	}
}

// Run calls lead for each time that this replica is elected, until ctx ends or lead fails. The
// context of lead ends with the term. The Lease is given up only after lead has
// returned, so that the next leader can start at once, and never overlaps.
func (e *election) Run(ctx context.Context, lead func(context.Context) error) error {
	for ctx.Err() == nil {
		if err := e.term(ctx, lead); err != nil {
			return err
		}
	}
	return nil
}

func (e *election) term(ctx context.Context, lead func(context.Context) error) error {
	elected, leaders := make(chan context.Context, 1), make(chan string)
	electionCtx, resign := context.WithCancel(context.WithoutCancel(ctx))
	defer resign()
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: e.lock, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { elected <- term },
			OnStoppedLeading: func() {},
			OnNewLeader: func(identity string) {
				select {
				case leaders <- identity:
				case <-electionCtx.Done():
				}
			},
		},
	})
	if err != nil {
		return fmt.Errorf("set up the leader election: %w", err)
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		elector.Run(electionCtx)
	}()
	defer func() {
		resign()
		<-ended
		if elector.IsLeader() {
			e.release(ctx)
		}
	}()

	for {
		select {
		case <-ctx.Done():
			return nil
		case identity := <-leaders:
			e.markKnown()
			if identity != e.lock.Identity() && identity != "" {
				e.log.Info("standing by", "leader", identity)
			}
		case term := <-elected:
			e.markKnown()
			e.log.Info("leading", "lease", e.lock.Describe(), "identity", e.lock.Identity())
			workCtx, stop := context.WithCancel(term)
			unhook := context.AfterFunc(ctx, stop)
			err := lead(workCtx)
			unhook()
			stop()
			if term.Err() != nil {
				e.log.Warn("lost the Lease; stopped working, and standing for election again", "lease", e.lock.Describe())
			}
			return err
		}
	}
}

func (e *election) markKnown() {
	if e.Ready() != nil {
		close(e.known)
	}
}

// release stands in for the elector's own, which on a lost Lease runs before the work is told to stop.
func (e *election) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), retryPeriod)
	defer cancel()
	record, _, err := e.lock.Get(ctx)
	if err == nil && record.HolderIdentity == e.lock.Identity() {
		record.HolderIdentity, record.LeaseDurationSeconds = "", 1
		err = e.lock.Update(ctx, *record)
	}
	if err != nil {
		e.log.Warn("could not give up the Lease; it runs out by itself", "lease", e.lock.Describe(), "err", err)
	}
}
