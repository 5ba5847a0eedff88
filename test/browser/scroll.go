package browser

import (
	"regexp"
	"strconv"
)

// Scrolled is what a scroll through lines that start with seq=N has shown.
type Scrolled struct {
	// Lowest and Highest are the numbers that were seen.
	Lowest, Highest int
	// Fault describes the first line whose number did not fit its place in the list: one before it is missing, or repeated.
	Fault string
	// AtEdge is set if the list has no more lines on that side.
	AtEdge bool
}

// Scroll moves by stride lines in each frame, upward if that is negative, until it has passed so many lines or reached the edge.
func (tab *Tab) Scroll(stride, lines int) Scrolled {
	tab.t.Helper()
	return Eval[Scrolled](tab, `async (stride, lines) => {
		const [box, edge] = ["lines", stride < 0 ? "start" : "end"].map(id => document.getElementById(id));
		const result = {lowest: Infinity, highest: 0, fault: "", atEdge: false};
		let shift, movedAt = performance.now();
		const readRows = () => {
			for (const row of document.querySelectorAll(".row")) {
				const number = Number(/seq=(\d+)/.exec(row.textContent)[1]);
				shift ??= number - row.dataset.number;
				if (number - row.dataset.number !== shift) {
					result.fault ||= "seq=" + number + " stands where seq=" + (shift + Number(row.dataset.number)) + " belongs";
				}
				result.lowest = Math.min(result.lowest, number);
				result.highest = Math.max(result.highest, number);
			}
		};
		readRows();
		while (!result.fault && !result.atEdge && result.highest - result.lowest < lines) {
			const [before, wasLoaded] = [box.scrollTop, !edge.textContent.includes("Loading")];
			box.scrollTop += stride * 22;
			const moved = box.scrollTop !== before;
			await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
			readRows();
			result.atEdge = wasLoaded && !moved && box.scrollTop === before;
			if (moved) {
				movedAt = performance.now();
			} else if (performance.now() - movedAt > 60000) {
				result.fault = "no more lines are loaded";
			}
		}
		return result;
	}`, stride, lines)
}

var numberPattern = regexp.MustCompile(`seq=(\d+)`)

// NewestNumber returns the N of the last row that has seq=N, or zero.
func (tab *Tab) NewestNumber() (number int) {
	tab.t.Helper()
	for _, text := range tab.Texts(".row:last-child .text") {
		if match := numberPattern.FindStringSubmatch(text); match != nil {
			number, _ = strconv.Atoi(match[1])
		}
	}
	return number
}
