package present

import (
	"html/template"
	"image/color"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"qnemesis/internal/experiment"
)

type figure struct {
	SVG     template.HTML
	Caption string
	Wide    bool
}

const plotWidth, plotHeight vg.Length = 400, 260

// figures draws those plots that have something to show.
func figures(r *experiment.Results) (drawn []figure, err error) {
	for _, drawPlot := range []func(*experiment.Results) (*figure, error){findsPlot, statesPlot, speedupPlot} {
		f, err := drawPlot(r)
		if err != nil {
			return nil, err
		}
		if f != nil {
			drawn = append(drawn, *f)
		}
	}
	return drawn, nil
}

// colour follows Okabe and Ito's palette, which the colour-blind can tell apart. The baseline is grey.
func colour(arm int) color.Color {
	palette := []color.RGBA{{110, 110, 110, 255}, {0, 114, 178, 255}, {213, 94, 0, 255}, {0, 158, 115, 255},
		{204, 121, 167, 255}, {230, 159, 0, 255}, {86, 180, 233, 255}, {0, 0, 0, 255}}
	return palette[arm%len(palette)]
}

func newPlot(x, y string) *plot.Plot {
	p := plot.New()
	p.X.Label.Text, p.Y.Label.Text = x, y
	for _, style := range []*draw.TextStyle{&p.X.Label.TextStyle, &p.Y.Label.TextStyle, &p.X.Tick.Label, &p.Y.Tick.Label, &p.Legend.TextStyle} {
		style.Font.Variant, style.Font.Size = "Sans", 10
	}
	p.Legend.Top, p.Legend.Left, p.Legend.Padding = true, true, 3
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{215}, color.Gray{215}
	p.Add(grid)
	return p
}

func inline(p *plot.Plot, width, height vg.Length, caption string) (*figure, error) {
	canvas := vgsvg.New(width, height)
	p.Draw(draw.Crop(draw.New(canvas), 0, -8, 0, -4))
	var out strings.Builder
	_, err := canvas.WriteTo(&out)
	_, svg, _ := strings.Cut(out.String(), "<svg")
	// The canvas escapes the text that it is given.
	return &figure{SVG: template.HTML(`<svg role="img"` + svg), Caption: caption, Wide: width > plotWidth}, err
}

func addLine(p *plot.Plot, arm int, name string, points plotter.XYs, step plotter.StepKind) error {
	line, err := plotter.NewLine(points)
	if err == nil {
		line.Color, line.Width, line.StepStyle = colour(arm), 1.6, step
		p.Add(line)
		p.Legend.Add(name, line)
	}
	return err
}

// marks ticks an axis at those of the values that it spans.
func marks(values []float64, label func(float64) string) plot.Ticker {
	return plot.TickerFunc(func(low, high float64) (ticks []plot.Tick) {
		for _, value := range values {
			if low <= value && value <= high {
				ticks = append(ticks, plot.Tick{Value: value, Label: label(value)})
			}
		}
		return ticks
	})
}

func findsPlot(r *experiment.Results) (*figure, error) {
	p := newPlot("time (log scale)", "trials with a find, %")
	earliest, finds := r.Duration.Seconds(), 0
	for _, arm := range r.Arms() {
		for _, t := range r.Hunts(arm.Name) {
			if t.Found {
				earliest, finds = min(earliest, t.Seconds), finds+1
			}
		}
	}
	if finds == 0 {
		return nil, nil
	}
	for n, arm := range r.Arms() {
		if err := addLine(p, n, arm.Name, shareFound(r.Hunts(arm.Name), earliest/2, r.Duration.Seconds()), plotter.PostStep); err != nil {
			return nil, err
		}
	}
	p.X.Scale, p.Y.Min, p.Y.Max = plot.LogScale{}, 0, 100
	p.X.Tick.Marker = marks([]float64{0.01, 0.1, 0.3, 1, 3, 10, 30, 60, 180, 600, 1800, 3600, 4 * 3600, 24 * 3600}, experiment.FormatSeconds)
	return inline(p, plotWidth, plotHeight, "The share of trials that had found their bug by each time. What a line lacks of 100% at the right is its misses.")
}

func shareFound(trials []experiment.TrialResult, from, to float64) plotter.XYs {
	var times []float64
	for _, t := range trials {
		if t.Found {
			times = append(times, t.Seconds)
		}
	}
	slices.Sort(times)
	points := plotter.XYs{{X: from}}
	for i, seconds := range times {
		points = append(points, plotter.XY{X: seconds, Y: 100 * float64(i+1) / float64(len(trials))})
	}
	return append(points, plotter.XY{X: to, Y: points[len(points)-1].Y})
}

func statesPlot(r *experiment.Results) (*figure, error) {
	if r.Index == nil {
		return nil, nil
	}
	p := newPlot("minutes", "distinct states")
	for n, arm := range r.Arms() {
		points := plotter.XYs{{}}
		for i, states := range arm.StatesOverTime {
			points = append(points, plotter.XY{X: r.Index.Duration.Minutes() * float64(i+1) / float64(len(arm.StatesOverTime)), Y: states})
		}
		if err := addLine(p, n, arm.Name, points, plotter.NoStep); err != nil {
			return nil, err
		}
	}
	return inline(p, plotWidth, plotHeight, "The states that a trial had reached by each time, on average, counted on one index for all strategies.")
}

// spans are estimates on the x axis, with their intervals.
type spans struct {
	plotter.XYs
	plotter.XErrors
}

func speedupPlot(r *experiment.Results) (*figure, error) {
	others := r.Arms()[1:]
	if !slices.ContainsFunc(others, func(a *experiment.ArmResult) bool { return a.BugSpeedup != nil }) {
		return nil, nil
	}
	p := newPlot("speed-up over "+r.Baseline+" (log scale)", "")
	rows := speedupRows(others[0])
	for n, arm := range others {
		if err := addSpeedups(p, n+1, arm, 0.7*((float64(n)+0.5)/float64(len(others))-0.5)); err != nil {
			return nil, err
		}
	}
	var names plot.ConstantTicks
	for i, finds := range rows {
		names = append(names, plot.Tick{Value: -float64(i), Label: finds.Name})
	}
	p.Y.Tick.Marker, p.Y.Min, p.Y.Max = names, 0.5-float64(len(rows)), 0.5
	even, err := plotter.NewLine(plotter.XYs{{X: 1, Y: p.Y.Min}, {X: 1, Y: p.Y.Max}})
	if err != nil {
		return nil, err
	}
	p.Add(even)
	// The room on the right is the legend's.
	p.X.Scale, p.X.Min, p.Legend.Left = plot.LogScale{}, min(p.X.Min/1.1, 0.5), false
	p.X.Max = max(2, p.X.Max*math.Pow(p.X.Max/p.X.Min, 0.35))
	p.X.Tick.Marker = marks([]float64{0.001, 0.01, 0.03, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 100, 1000},
		func(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) + "×" })
	height := vg.Length(50 + max(14*len(others), len(rows)*(10+6*len(others))))
	return inline(p, 2*plotWidth, height, "Speed-ups with their 95% intervals. Right of the line is sooner than the baseline; an interval that crosses it is no evidence of a difference. An empty row had no find.")
}

func speedupRows(arm *experiment.ArmResult) []experiment.Finds {
	if len(arm.Bugs) == 1 {
		return arm.Bugs
	}
	return slices.Concat(arm.Bugs, arm.Groups)
}

func addSpeedups(p *plot.Plot, position int, arm *experiment.ArmResult, offset float64) error {
	var s spans
	for i, finds := range speedupRows(arm) {
		if ratio := finds.Ratio; ratio != nil {
			s.XYs = append(s.XYs, plotter.XY{X: ratio.Value, Y: -float64(i) - offset})
			s.XErrors = append(s.XErrors, struct{ Low, High float64 }{ratio.Value - ratio.Low, ratio.High - ratio.Value})
		}
	}
	dots, err := plotter.NewScatter(s)
	if err != nil {
		return err
	}
	bars, err := plotter.NewXErrorBars(s)
	if err != nil {
		return err
	}
	dots.Color, dots.Shape, dots.Radius = colour(position), draw.CircleGlyph{}, 2.5
	bars.Color, bars.Width, bars.CapWidth = colour(position), 1.2, 0
	p.Add(bars, dots)
	p.Legend.Add(arm.Name, dots)
	return nil
}
