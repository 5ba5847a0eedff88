package index

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"testing"
)

const stamp = "2026-01-02T15:04:05.000000001Z "

func holds(filter Filter, text string) bool {
	return Need{Keys: AppendKeys(nil, []byte(text))}.MayBeMet(filter.MayHold)
}

func randomID(random *rand.Rand) string {
	return fmt.Sprintf("%08x-%04x-4%03x-%04x-%012x", random.Uint32(), random.IntN(1<<16), random.IntN(1<<12), random.IntN(1<<16), random.Int64N(1<<48))
}

// requests returns a MiB of records, each with an ID of its own.
func requests(random *rand.Rand) (records []byte, ids []string) {
	for len(records) < 1<<20 {
		ids = append(ids, randomID(random))
		records = fmt.Appendf(records, `%sstdout F {"level":"info","ts":"2026-01-02T15:04:05.%03dZ","msg":"request served","request_id":%q,"path":"/api/items/%d","status":200}`+"\n",
			stamp, random.IntN(1000), ids[len(ids)-1], random.IntN(1000))
	}
	return records, ids
}

func TestAFilterHoldsItsWordsAndFewOthers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	records, ids := requests(random)
	var b Builder
	filter := b.Filter(records)
	for _, id := range ids {
		if !holds(filter, id) {
			t.Fatalf("%s is ruled out", id)
		}
	}
	const tries = 100_000
	passed := 0
	for range tries {
		if holds(filter, fmt.Sprintf("%016x", random.Uint64())) {
			passed++
		}
	}
	if passed > tries/200 || len(filter) > 4*len(ids) {
		t.Errorf("%d of %d strangers pass a filter of %d bytes for %d lines", passed, tries, len(filter), len(ids))
	}
}

func TestAFilterHasTheWordsThatAReaderSees(t *testing.T) {
	var b Builder
	filter := b.Filter([]byte(stamp + "stdout P conne\n" + stamp + "stderr F \x1b[31mRefu\x1b[0msed ОШИБКА\n" + stamp + `stdout F ction "a\nbroken \u8d85\u65f6"` + "\n"))
	for text, want := range map[string]bool{
		"connection": true, "refused": true, "ошибка": true, "broken": true, "nbroken": true, "超时": true,
		"conne": false, "stdout": false, "时超": false,
	} {
		if holds(filter, text) != want {
			t.Errorf("%s: want %v", text, want)
		}
	}
}

func TestRecordsThatMayBeReadAsOtherLinesGetNoFilter(t *testing.T) {
	for name, records := range map[string]string{
		"a line that goes on": stamp + "stderr P a\n" + stamp + "stdout F b\n",
		"a torn end":          stamp + "stdout F a",
		"a torn record":       stamp + "stdout F a" + stamp + "stdout F b\n",
		"a hole":              stamp + "stdout F a\x00\x00b\n",
		"Docker's format":     `{"log":"a\n","stream":"stdout","time":"2026-01-02T15:04:05Z"}` + "\n",
	} {
		if filter := new(Builder).Filter([]byte(records)); filter != nil || !holds(filter, "anything") {
			t.Errorf("%s has a filter", name)
		}
	}
}

func TestADamagedFilterRulesNothingOut(t *testing.T) {
	stored := new(Builder).Filter([]byte(stamp + "stdout F timeout\n"))
	if holds(Parse(stored), "other") {
		t.Error("the whole filter was refused")
	}
	for at := range stored {
		stored[at] ^= 1
		if !holds(Parse(stored), "other") || !holds(Parse(stored[:at]), "other") {
			t.Errorf("damage at byte %d passes", at)
		}
		stored[at] ^= 1
	}
}

// Filters are stored, so this one must hold its words in every release.
func TestAStoredFilterStillHoldsItsWords(t *testing.T) {
	filter := new(Builder).Filter([]byte(stamp + "stdout F Timeout 7f3a91c2d4e5f6a7b8c9 超时\n"))
	var rows string
	for number := range Rows {
		if row := hex.EncodeToString(filter.Row(number)); row != "00000000" {
			rows += fmt.Sprintf("%d:%s ", number, row)
		}
	}
	if want := "3:01802708 45:01a05400 59:2304d000 "; rows != want {
		t.Errorf("got %q", rows)
	}
}

func BenchmarkFilter(b *testing.B) {
	records, _ := requests(rand.New(rand.NewPCG(1, 2)))
	var builder Builder
	b.SetBytes(int64(len(records)))
	for b.Loop() {
		builder.Filter(records)
	}
}
