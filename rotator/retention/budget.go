package retention

import (
	"cmp"
	"container/heap"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
)

// batchShare makes a container with hundreds of files give up one in this many at a time, since each cut has its directory listed.
const batchShare = 50

// Payer is a container's ordinary logs, or with Held those under a hold.
type Payer struct {
	Container logdir.Container
	Held      bool
}

// Account is one payer's part of a budget.
type Account struct {
	Payer
	Usage
}

// Cut is what one payer gives up for a budget.
type Cut struct {
	Payer
	// Bytes are to be dropped from its oldest files, of which that takes Files.
	Bytes int64
	Files int
	// Spare is how much of the last of those files need not go.
	Spare int64
	// Rotate is true if its live file must be rotated, so that it can go next.
	Rotate bool
}

// namespace has the accounts that can still pay. bytes counts the others too.
type namespace struct {
	name     string
	bytes    int64
	accounts firstToPay[*Account]
	// now is zero unless the age of its archive counts.
	now time.Time
}

// PlanBudget frees excess bytes, always from the namespace that is heaviest by then, and there from what has been longest in the archive,
// then from the heaviest container, and from holds last. So neither one noisy container nor many small ones cost a neighbour its history.
// It reports whether the excess can be freed. If not, each container keeps its live file and its newest rotated one.
func PlanBudget(accounts []Account, excess int64) (cuts []Cut, reachable bool) {
	return planCuts(accounts, excess, time.Time{})
}

// PlanArchive is PlanBudget for files that only the archive has. A namespace weighs its bytes times the age of its oldest
// file. So old logs go before new ones, and yet one that archives ten times as much keeps its logs a tenth as long.
func PlanArchive(accounts []Account, excess int64, now time.Time) (cuts []Cut, reachable bool) {
	return planCuts(accounts, excess, now)
}

func planCuts(accounts []Account, excess int64, now time.Time) (cuts []Cut, reachable bool) {
	reachable = excess <= Freeable(accounts)
	namespaces := byNamespace(accounts, reachable, now)
	places := map[Payer]int{}
	for excess > 0 && len(namespaces) > 0 {
		heaviest := namespaces[0]
		account := heaviest.accounts[0]
		if _, known := places[account.Payer]; !known {
			places[account.Payer] = len(cuts)
			cuts = append(cuts, Cut{Payer: account.Payer})
		}
		cut := &cuts[places[account.Payer]]
		var freed int64
		batch := 1 + len(account.Droppable)/batchShare
		for range batch {
			freed += account.giveUpOldest(cut)
		}
		excess -= freed
		heaviest.bytes -= freed
		if !cut.Rotate && batch == 1 {
			cut.Spare = max(-excess, 0)
		}
		heaviest.accounts.reorder(len(account.Droppable) > 0 || account.Rotatable > 0)
		namespaces.reorder(len(heaviest.accounts) > 0)
	}
	return cuts, reachable
}

// Freeable returns what dropping can free of all the accounts.
func Freeable(accounts []Account) (bytes int64) {
	for _, account := range accounts {
		bytes += account.Freeable()
	}
	return bytes
}

func byNamespace(accounts []Account, withNewest bool, now time.Time) (namespaces firstToPay[*namespace]) {
	all := map[string]*namespace{}
	for _, account := range accounts {
		name := account.Container.Pod.Namespace
		if all[name] == nil {
			all[name] = &namespace{name: name, now: now}
		}
		all[name].bytes += account.Bytes
		if !withNewest {
			account = account.WithoutNewest()
		}
		if account.Freeable() > 0 {
			heap.Push(&all[name].accounts, &account)
		}
	}
	for _, n := range all {
		if len(n.accounts) > 0 {
			heap.Push(&namespaces, n)
		}
	}
	return namespaces
}

// WithoutNewest returns the account with its live file and its newest rotated one exempt.
func (a Account) WithoutNewest() Account {
	a.Droppable = a.Droppable[:max(len(a.Droppable)-1, 0)]
	a.Rotatable = 0
	return a
}

// InFiles returns the account with each inode that may be freed counted as one byte, for a budget of inodes.
func (a Account) InFiles() Account {
	counted := Account{Payer: a.Payer}
	for _, file := range a.Droppable {
		file.Bytes = int64(file.Files)
		counted.Bytes += file.Bytes
		counted.Droppable = append(counted.Droppable, file)
	}
	return counted
}

// After returns the account as it is once a cut is made.
func (a Account) After(cut Cut) Account {
	var made Cut
	for made.Bytes < cut.Bytes || made.Rotate != cut.Rotate {
		a.giveUpOldest(&made)
	}
	return a
}

func (a *Account) giveUpOldest(cut *Cut) (freed int64) {
	if len(a.Droppable) > 0 {
		freed, a.Droppable = a.Droppable[0].Bytes, a.Droppable[1:]
		cut.Bytes += freed
		cut.Files++
	} else {
		freed, a.Rotatable = a.Rotatable, 0
		cut.Rotate = true
	}
	a.Bytes -= freed
	return freed
}

// PaysBefore orders the accounts of one namespace.
func (a *Account) PaysBefore(other *Account) bool {
	since, otherSince := a.archivedAt(), other.archivedAt()
	switch {
	case a.Held != other.Held:
		return other.Held
	case since.IsZero() != otherSince.IsZero():
		return otherSince.IsZero()
	case !since.Equal(otherSince):
		return since.Before(otherSince)
	case a.Bytes != other.Bytes:
		return a.Bytes > other.Bytes
	}
	mine, theirs := a.Container, other.Container
	return cmp.Or(cmp.Compare(mine.Pod.Name, theirs.Pod.Name), cmp.Compare(mine.Pod.UID, theirs.Pod.UID), cmp.Compare(mine.Name, theirs.Name)) < 0
}

// archivedAt is that of the file that goes next.
func (a *Account) archivedAt() time.Time {
	if len(a.Droppable) == 0 {
		return time.Time{}
	}
	return a.Droppable[0].ArchivedAt
}

func (n *namespace) weight() float64 {
	if n.now.IsZero() {
		return float64(n.bytes)
	}
	return float64(n.bytes) * max(n.now.Sub(n.accounts[0].archivedAt()), time.Second).Seconds()
}

func (n *namespace) PaysBefore(other *namespace) bool {
	return cmp.Or(cmp.Compare(other.weight(), n.weight()), cmp.Compare(n.name, other.name)) < 0
}

// firstToPay is a heap.
type firstToPay[T interface{ PaysBefore(T) bool }] []T

func (h firstToPay[T]) Len() int           { return len(h) }
func (h firstToPay[T]) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h firstToPay[T]) Less(i, j int) bool { return h[i].PaysBefore(h[j]) }
func (h *firstToPay[T]) Push(item any)     { *h = append(*h, item.(T)) }

func (h *firstToPay[T]) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// reorder follows a payment of the first.
func (h *firstToPay[T]) reorder(canPayMore bool) {
	if canPayMore {
		heap.Fix(h, 0)
	} else {
		heap.Pop(h)
	}
}
