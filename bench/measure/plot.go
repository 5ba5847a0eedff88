package main

import (
	"fmt"
	"slices"
)

// plot draws each contender's live file over time, side by side on one scale.
func plot(showings []showing) []byte {
	const left, top, width, height, gap = 56, 36, 200, 190, 16
	var most int64
	for _, s := range showings {
		most = max(most, slices.Max(s.sizes))
	}
	y := func(size int64) float64 { return top + height*(1-float64(size)/float64(most)) }

	fullWidth := left + len(showings)*(width+gap)
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="11" fill="#24292f">
<title>The size of a live log file at 6 MiB/s, with a limit of 10 MiB</title>
<rect width="100%%" height="100%%" fill="#fff"/>
`, fullWidth, top+height+26)
	for size := int64(limit); size <= most; size += 2 * limit {
		svg = fmt.Appendf(svg, `<text x="%d" y="%.0f" text-anchor="end">%.0f MiB</text>`+"\n", left-6, y(size)+4, mib(size))
	}
	for i, s := range showings {
		x := left + i*(width+gap)
		svg = fmt.Appendf(svg, `<rect x="%d" y="%d" width="%d" height="%d" fill="#f6f8fa"/>
<text x="%[1]d" y="%[5]d" font-weight="bold" fill="%[6]s">%[7]s</text>
<text x="%[1]d" y="%[8]d">0</text><text x="%[9]d" y="%[8]d" text-anchor="end">%.0[10]f s</text>
<polyline fill="none" stroke="%[6]s" stroke-width="1.3" points="`, x, top, width, height, top-10, s.colour, s.name, top+height+16, x+width, loadTime.Seconds())
		for j, size := range s.sizes {
			svg = fmt.Appendf(svg, "%.1f,%.1f ", float64(x)+width*float64(j)/float64(len(s.sizes)), y(size))
		}
		svg = append(svg, "\"/>\n"...)
	}
	return fmt.Appendf(svg, `<path d="M%d %.1fH%d" stroke="#24292f" stroke-dasharray="4 3"/>
<text x="%[3]d" y="%.0[4]f" text-anchor="end">the limit</text>
</svg>
`, left, y(limit), fullWidth-gap, y(limit)-5)
}
