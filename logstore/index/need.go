package index

import "slices"

// Need is what a line must have to match a query. The zero value is met by any line.
type Need struct {
	// Keys must all be there.
	Keys []Key
	// Of each of the choices, one need must be met.
	Choices [][]Need
}

// IsZero reports whether no filter can help.
func (n Need) IsZero() bool { return len(n.Keys)+len(n.Choices) == 0 }

// And returns the need of both.
func (n Need) And(other Need) Need {
	return Need{Keys: slices.Concat(n.Keys, other.Keys), Choices: slices.Concat(n.Choices, other.Choices)}
}

// OneOf returns the need of any one of several.
func OneOf(needs []Need) Need {
	if slices.ContainsFunc(needs, Need.IsZero) {
		return Need{}
	}
	return Need{Choices: [][]Need{needs}}
}

// MayBeMet asks mayHold for no more keys than it must.
func (n Need) MayBeMet(mayHold func(Key) bool) bool {
	for _, key := range n.Keys {
		if !mayHold(key) {
			return false
		}
	}
	for _, choice := range n.Choices {
		if !slices.ContainsFunc(choice, func(one Need) bool { return one.MayBeMet(mayHold) }) {
			return false
		}
	}
	return true
}
