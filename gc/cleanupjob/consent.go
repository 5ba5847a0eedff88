package cleanupjob

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/internal/config/units"
)

// consentKey does not follow the annotation prefix: consent is given to sweepd.
const consentKey = "sweepd.io/allow-cleanup-jobs"

// maxScriptSize leaves room within the 256 KiB that a pod's annotations may hold.
const maxScriptSize = 200 << 10

// grant is what the owners of the script and the service account agreed to.
type grant struct {
	script string
	token  bool
}

// checkConsent decides whether the Job may run. script and account are nil if they do not exist.
func checkConsent(o jobOptions, namespace string, script *corev1.ConfigMap, account *corev1.ServiceAccount) (grant, error) {
	const lacksConsent = "%s %s/%s lacks the annotation " + consentKey + `: "true"`
	token := account != nil && consents(account)
	switch {
	case script == nil:
		return grant{}, fmt.Errorf("the script's ConfigMap %s/%s does not exist", namespace, o.configMap)
	case !consents(script):
		return grant{}, fmt.Errorf(lacksConsent, "the script's ConfigMap", namespace, o.configMap)
	case o.serviceAccount != defaultServiceAccount && account == nil:
		return grant{}, fmt.Errorf("the service account %s/%s does not exist", namespace, o.serviceAccount)
	case o.serviceAccount != defaultServiceAccount && !token:
		return grant{}, fmt.Errorf(lacksConsent, "the service account", namespace, o.serviceAccount)
	}
	text := script.Data[o.scriptKey]
	switch {
	case strings.TrimSpace(text) == "":
		return grant{}, fmt.Errorf("the ConfigMap %s/%s has no script under data.%s", namespace, o.configMap, o.scriptKey)
	case len(text) > maxScriptSize:
		return grant{}, fmt.Errorf("the script %s/%s is larger than %d KiB", o.configMap, o.scriptKey, maxScriptSize>>10)
	}
	return grant{script: text, token: token}, nil
}

func consents(object metav1.Object) bool {
	given, _ := units.ParseSwitch(object.GetAnnotations()[consentKey]) // What cannot be read is no consent.
	return given
}
