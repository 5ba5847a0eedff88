package limits

import (
	"testing"
	"time"
)

func TestNewLimitsKeepWhatTheEarlierOnesAndTheNodesBothKeep(t *testing.T) {
	node := Limits{MaxSize: 10, MaxFiles: 5}
	aging := func(age time.Duration) Limits { return Limits{MaxSize: 10, MaxFiles: 5, MaxAge: age} }
	for name, test := range map[string]struct{ earlier, asked, want Limits }{
		"fewer files":             {node, Limits{MaxSize: 10, MaxFiles: 2}, node},
		"fewer but larger files":  {node, Limits{MaxSize: 50, MaxFiles: 2}, node},
		"more but smaller files":  {node, Limits{MaxSize: 1, MaxFiles: 500}, node},
		"a smaller total":         {node, Limits{MaxSize: 5, MaxFiles: 5, MaxTotalSize: 20}, node},
		"a larger total":          {node, Limits{MaxSize: 10, MaxFiles: 5, MaxTotalSize: 90}, Limits{MaxSize: 10, MaxFiles: 5, MaxTotalSize: 90}},
		"back to the node's":      {Limits{MaxSize: 10, MaxFiles: 9}, node, node},
		"from above to below":     {Limits{MaxSize: 10, MaxFiles: 9}, Limits{MaxSize: 10, MaxFiles: 2}, node},
		"lower than before":       {Limits{MaxSize: 10, MaxFiles: 3}, Limits{MaxSize: 10, MaxFiles: 2}, Limits{MaxSize: 10, MaxFiles: 3}},
		"a first age":             {node, aging(time.Second), node},
		"a shorter age":           {aging(time.Hour), aging(time.Second), aging(time.Hour)},
		"a longer age":            {aging(time.Second), aging(time.Hour), aging(time.Hour)},
		"more files and some age": {node, Limits{MaxSize: 10, MaxFiles: 9, MaxAge: time.Second}, Limits{MaxSize: 10, MaxFiles: 9}},
	} {
		if got := test.asked.Keeping(test.earlier, node); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}
