package retention

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/sweepd/sweepd/logstore/logdir"
)

func accountOf(name string, live int64, files ...int64) Account {
	account := Account{Payer: Payer{Container: logdir.Container{Name: name}}, Usage: Usage{Rotatable: live}}
	for _, bytes := range files {
		account.Droppable = append(account.Droppable, File{Space: logdir.Space{Bytes: bytes, Files: 1}})
	}
	account.Bytes = account.Freeable()
	return account
}

func TestABudgetTakesFromTheHeaviestAndNoMoreThanNeeded(t *testing.T) {
	const largest = 100
	rapid.Check(t, func(t *rapid.T) {
		var accounts []Account
		var all int64
		for i, sizes := range rapid.SliceOfN(rapid.SliceOfN(rapid.Int64Range(1, largest), 0, 8), 1, 6).Draw(t, "sizes") {
			accounts = append(accounts, accountOf(fmt.Sprint(i), 0, sizes...))
			all += accounts[i].Bytes
		}
		excess := rapid.Int64Range(0, all).Draw(t, "excess")
		cuts, reachable := PlanBudget(accounts, excess)

		var freed, heaviestLeft int64
		lightestPayer := all
		for _, account := range accounts {
			for _, cut := range cuts {
				if cut.Container == account.Container {
					after := account.After(cut)
					lastPaid := account.Droppable[len(account.Droppable)-len(after.Droppable)-1].Bytes
					account, freed, lightestPayer = after, freed+cut.Bytes, min(lightestPayer, after.Bytes+lastPaid)
				}
			}
			heaviestLeft = max(heaviestLeft, account.Bytes)
		}
		if !reachable || freed < excess || freed >= excess+largest {
			t.Fatalf("freed %d of %d", freed, excess)
		}
		if lightestPayer < heaviestLeft {
			t.Fatalf("a container of %d bytes paid while another had %d", lightestPayer, heaviestLeft)
		}
	})
}

func TestLiveFilesCountAndABudgetOutOfReachSparesTheNewest(t *testing.T) {
	accounts := []Account{accountOf("quiet", 1, 5, 5, 5), accountOf("noisy", 100)}
	for excess, want := range map[int64][]Cut{
		50:  {{Payer: accounts[1].Payer, Rotate: true}},
		500: {{Payer: accounts[0].Payer, Bytes: 10, Files: 2}},
	} {
		cuts, reachable := PlanBudget(accounts, excess)
		if diff := cmp.Diff(want, cuts); diff != "" || reachable != (excess == 50) {
			t.Errorf("for %d bytes, reachable is %t: %s", excess, reachable, diff)
		}
	}
}

func TestNamespacesPayBeforeContainersAndHoldsLast(t *testing.T) {
	in := func(namespace string, account Account) Account {
		account.Container.Pod.Namespace = namespace
		return account
	}
	neighbour, held := in("shop", accountOf("db", 0, 50, 50)), in("ci", accountOf("held", 0, 60, 60))
	held.Held = true
	accounts := []Account{neighbour, held}
	for i := range 1000 {
		accounts = append(accounts, in("ci", accountOf(fmt.Sprint(i), 0, 1)))
	}
	for excess, want := range map[int64][2]int64{1000: {0, 0}, 1001: {0, 60}, 1061: {50, 60}} {
		cuts, _ := PlanBudget(accounts, excess)
		paid := map[Payer]int64{}
		for _, cut := range cuts {
			paid[cut.Payer] = cut.Bytes
		}
		if got := [2]int64{paid[neighbour.Payer], paid[held.Payer]}; got != want {
			t.Errorf("of %d bytes, the neighbour and the hold pay %v, want %v", excess, got, want)
		}
	}
}

func archivedAccount(namespace, name string, bytes int64, age time.Duration) Account {
	account := accountOf(name, 0, bytes)
	account.Container.Pod.Namespace, account.Droppable[0].ArchivedAt = namespace, now.Add(-age)
	return account
}

func TestAFullArchiveDropsItsOldestButNoNamespaceFlushesAnother(t *testing.T) {
	const day = 24 * time.Hour
	for name, accounts := range map[string][]Account{
		"in one namespace":         {archivedAccount("a", "stays", 900, time.Minute), archivedAccount("a", "goes", 10, 6*day)},
		"in two":                   {archivedAccount("a", "stays", 900, time.Minute), archivedAccount("b", "goes", 10, 6*day)},
		"beside a much larger one": {archivedAccount("a", "goes", 900, time.Hour), archivedAccount("b", "stays", 10, day)},
	} {
		if cuts, _ := PlanArchive(accounts, 1, now); len(cuts) != 1 || cuts[0].Container.Name != "goes" {
			t.Errorf("%s, the cuts are %+v", name, cuts)
		}
	}
}

func TestABudgetTakesANamespacesOldArchiveBeforeItsRunningPodsHistory(t *testing.T) {
	accounts := []Account{accountOf("running", 0, 500, 500), archivedAccount("", "new", 90, time.Minute), archivedAccount("", "old", 10, time.Hour)}
	cuts, _ := PlanBudget(accounts, 101)
	want := []Cut{{Payer: accounts[2].Payer, Bytes: 10, Files: 1}, {Payer: accounts[1].Payer, Bytes: 90, Files: 1}, {Payer: accounts[0].Payer, Bytes: 500, Files: 1, Spare: 499}}
	if diff := cmp.Diff(want, cuts); diff != "" {
		t.Error(diff)
	}
}
