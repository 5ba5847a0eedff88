package tracker

import "time"

const (
	// mostLead is how far ahead of its rate a container can get. It may then fall mostLag behind, so a flood outlasts a pause of both.
	mostLead = 10 * time.Second
	mostLag  = 5 * time.Second
)

// Flood follows how far a container's output is ahead of its loud rate. An episode lasts for as long as it keeps up.
type Flood struct {
	// Since is when the episode began, or zero.
	Since time.Time
	// Loud is true once the episode has lasted. It is not reset until the next is observed: see IsLoud.
	Loud bool

	// rate is in bytes a second; zero turns all this off. after is how long an episode takes to be loud.
	rate  float64
	after time.Duration
	// evenAt is when a writer at that rate would have caught up.
	evenAt time.Time
	// lag is zero until the episode has had a second's lead, so that ordinary lines start none that lasts.
	lag time.Duration
}

// observe takes in the file's growth. recentRate keeps the tail of one large burst from counting as loud.
func (f *Flood) observe(growth int64, recentRate float64, now time.Time) {
	if f.rate == 0 || growth == 0 {
		return
	}
	if !f.Lasts(now) {
		f.Since, f.Loud, f.evenAt, f.lag = now, false, now, 0
	}
	ahead := f.evenAt.Sub(now).Seconds() + float64(growth)/f.rate
	f.evenAt = now.Add(time.Duration(min(ahead, mostLead.Seconds()) * float64(time.Second)))
	if ahead >= 1 {
		f.lag = mostLag
	}
	f.Loud = f.Loud || now.Sub(f.Since) >= f.after && ahead > 0 && recentRate >= f.rate
}

// Lasts reports whether an episode is under way.
func (f Flood) Lasts(now time.Time) bool { return f.rate > 0 && now.Before(f.evenAt.Add(f.lag)) }

// IsLoud reports whether a loud episode is under way.
func (f Flood) IsLoud(now time.Time) bool { return f.Loud && f.Lasts(now) }
