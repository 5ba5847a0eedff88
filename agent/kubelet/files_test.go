package kubelet

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sweepd/sweepd/test/program"
)

func TestTheKubeletsFilesGiveItsSettings(t *testing.T) {
	const header = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{
		"kubeadm.yaml":      header + "maxPods: 110",
		"eks.json":          `{"kind": "KubeletConfiguration", "containerLogMaxFiles": 3, "evictionHard": {"nodefs.available": "20%"}}`,
		"eks.json.d/a.conf": header + "containerLogMaxSize: 50Mi\ncontainerLogMaxFiles: 10",
		"unset/a.conf":      header + "containerLogMaxFiles: null",
		"kubeconfig":        "kind: Config",
		"bad.yaml":          header + "containerLogMaxSize: big",
	} {
		program.Must(t, os.MkdirAll(filepath.Dir(name), 0o700))
		program.Must(t, os.WriteFile(name, []byte(content), 0o600))
	}
	for files, want := range map[Files]string{
		{Path: "kubeadm.yaml"}:                 "{10Mi 5} 10% ",
		{Path: "eks.json"}:                     "{50Mi 10} 20% ",
		{DropInDir: "eks.json.d"}:              "{50Mi 10} 10% ",
		{Path: "eks.json", DropInDir: "unset"}: "{10Mi 5} 20% ",
		{Path: "absent"}:                       "{0 0} 0% the kubelet's settings: absent: no such file",
		{Path: "kubeconfig"}:                   "{0 0} 0% the kubelet's settings: kubeconfig: must be of kind KubeletConfiguration",
		{Path: "bad.yaml"}:                     "{0 0} 0% the kubelet's settings: containerLogMaxSize: ",
	} {
		answer := Ask(t.Context(), files)
		if got := fmt.Sprintf("%v %g%% %s", answer.Limits, answer.Eviction.NodeBytes.Percent, answer.Problem); !strings.HasPrefix(got, want) {
			t.Errorf("%+v: got %q, want %q", files, got, want)
		}
	}
}
