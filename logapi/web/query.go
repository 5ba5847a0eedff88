package web

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logapi/merge"
	"github.com/sweepd/sweepd/logstore/filter"
	"github.com/sweepd/sweepd/logstore/podinfo"
)

const allNamespaces = "*"

// parseQuery reads the parameters that say which lines a view has.
func parseQuery(values url.Values) (merge.Query, error) {
	kind, name, _ := strings.Cut(values.Get("workload"), "/")
	q := merge.Query{
		Selection: logapi.Selection{
			Namespace: values.Get("ns"), Pod: values.Get("pod"), Owner: podinfo.Owner{Kind: kind, Name: name}, Labels: values.Get("selector"),
		},
		UID: values.Get("uid"), Container: values.Get("container"), AllContainers: values.Get("container") == "", AllRuns: true,
		Filter: filter.Filter{Query: values.Get("q"), Tail: -1},
		// The notes say what is missing.
		IgnoreErrors: true,
	}
	switch q.Selection.Namespace {
	case "":
		return q, badRequest(errors.New("choose a namespace"))
	case allNamespaces:
		q.Selection.Namespace = ""
	}
	var sinceErr, untilErr error
	q.Filter.Since, sinceErr = parseTime(values, "since")
	q.Filter.Until, untilErr = parseTime(values, "until")
	if !q.Filter.Until.IsZero() && q.Filter.Until.Before(q.Filter.Since) {
		untilErr = errors.New("the range ends before it starts")
	}
	return q, badRequest(errors.Join(q.Selection.Check(), sinceErr, untilErr, q.Filter.Check()))
}

func parseTime(values url.Values, name string) (time.Time, error) {
	text := values.Get(name)
	if text == "" {
		return time.Time{}, nil
	}
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return time.Time{}, fmt.Errorf("%s: %.80q is not a time such as 2026-01-02T15:04:05Z", name, text)
	}
	return parsed, nil
}

func parseNumber(values url.Values, name string, least, most int64) (int64, error) {
	number, err := strconv.ParseInt(values.Get(name), 10, 64)
	if err != nil || number < least || number > most {
		return 0, badRequest(fmt.Errorf("%s must be a number from %d to %d", name, least, most))
	}
	return number, nil
}

// badRequest returns nil for nil.
func badRequest(err error) error {
	if err == nil {
		return nil
	}
	return logapi.Errorf(http.StatusBadRequest, "%v", err)
}

// notes say what is missing from an answer.
type notes []string

func (n *notes) add(message string) {
	const most = 200
	if message != "" && len(*n) < most && !slices.Contains(*n, message) {
		*n = append(*n, message)
	}
}

// absorb makes a note of the error that there are no such pods. It returns any other with the notes, which may have its cause.
func (n *notes) absorb(err error) error {
	if _, notFound := errors.AsType[merge.NotFoundError](err); notFound {
		n.add(err.Error())
		return nil
	}
	if err != nil && len(*n) > 0 {
		return fmt.Errorf("%w\n%s", err, strings.Join(*n, "\n"))
	}
	return err
}
