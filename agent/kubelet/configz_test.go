package kubelet

import (
	"testing"

	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/units"
)

func TestParseConfigz(t *testing.T) {
	got, err := parseConfigz([]byte(`{"kubeletconfig":{"containerLogMaxSize":"50Mi","containerLogMaxFiles":7}}`))
	if want := (config.LogLimits{MaxSize: 50 * units.Mi, MaxFiles: 7}); got.Limits != want || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
	for _, content := range []string{"", "<html>", "{}", `{"kubeletconfig":{}}`, `{"kubeletconfig":{"containerLogMaxSize":"big","containerLogMaxFiles":7}}`} {
		if got, err := parseConfigz([]byte(content)); err == nil {
			t.Errorf("%q gives %v", content, got)
		}
	}
}
