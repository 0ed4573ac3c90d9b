package timeline

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"

	"qnemesis/internal/must"
)

const testKinds = 150

var allKinds = numberedKinds(testKinds)

// randomPairs returns n different same-node pairs that all end in one of 20 kinds.
func randomPairs(random *rand.Rand, n int) []int { return random.Perm(20 * testKinds)[:n] }

func signPairs(pairs []int) *Signature {
	summary := Summary{Same: make([]KindSet, testKinds), Cross: make([]KindSet, testKinds)}
	for kind := range Kind(20) {
		summary.Kinds.Add(kind)
	}
	for _, p := range pairs {
		summary.Same[p/testKinds].Add(Kind(p % testKinds))
	}
	signature := summary.Sign(allKinds)
	return &signature
}

func TestSimilarityIsCloseToJaccard(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	const trials = 500
	bias := 0.0
	for range trials {
		pairs := randomPairs(random, 1+random.IntN(1500))
		from := random.IntN(len(pairs))
		to := from + random.IntN(len(pairs)-from+1)
		exact := float64(20+to-from) / float64(20+len(pairs))
		miss := signPairs(pairs[:to]).Similarity(signPairs(pairs[from:])) - exact
		// Four standard errors of a 128-bin estimate.
		if math.Abs(miss) > 4*0.5/math.Sqrt(bins) {
			t.Fatalf("the estimate is off by %.3f from %.3f", miss, exact)
		}
		bias += miss / trials
	}
	if math.Abs(bias) > 0.01 {
		t.Errorf("the estimate is biased by %.3f", bias)
	}
}

func TestSignaturesDoNotDependOnKindNumbers(t *testing.T) {
	sign := func(order ...string) Signature {
		var kinds Kinds
		for _, name := range order {
			kinds.Intern(name)
		}
		var summariser Summariser
		summariser.Visit(Event{Kind: kinds.Intern("a")})
		summariser.Visit(Event{Kind: kinds.Intern("b")})
		return summariser.Summary().Sign(&kinds)
	}
	if sign("a", "b") != sign("c", "b", "a") {
		t.Error("the signatures differ")
	}
}

func TestIndexFindsWhatAFullScanFinds(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	steady := randomPairs(random, 300)
	index, own := NewIndex(DefaultEpsilon), [][]int{}
	for range 2000 {
		own = append(own, append(randomPairs(random, 200), steady...))
		index.Classify(signPairs(own[len(own)-1]))
	}
	var saved bytes.Buffer
	must.Do(index.Save(&saved))
	restored := must.Get(LoadIndex(&saved))
	if restored.Len() != index.Len() || index.Len() < 1990 {
		t.Fatalf("%d of %d states were restored", restored.Len(), index.Len())
	}
	for _, pairs := range own[:200] {
		query := signPairs(append(randomPairs(random, 30), pairs[30:]...))
		best := 0.0
		for i := range int32(index.Len()) {
			best = max(best, query.Similarity(index.signature(i)))
		}
		if _, got := restored.Nearest(query); got != best {
			t.Fatalf("the nearest is %.2f alike, but a scan finds %.2f", got, best)
		}
	}
}

func TestAnEmptySummaryIsOneState(t *testing.T) {
	random, index := rand.New(rand.NewPCG(5, 6)), NewIndex(DefaultEpsilon)
	for range 100 {
		index.Classify(signPairs(randomPairs(random, 100)))
		index.Classify(&Signature{})
	}
	if index.Len() != 101 {
		t.Errorf("%d states, want 101", index.Len())
	}
}

func TestCalibrationMakesNineInTenCoincide(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	steady := randomPairs(random, 400)
	windows := func(noise int) (signatures []Signature) {
		for range 50 {
			signatures = append(signatures, *signPairs(append(randomPairs(random, noise), steady...)))
		}
		return signatures
	}
	if got := Calibrate(windows(5)); got != DefaultEpsilon {
		t.Errorf("a quiet system has ε = %v, want the default", got)
	}
	// With 200 pairs of noise, two windows are about 0.57 alike.
	if got := Calibrate(windows(200)); got < 0.4 || got > 0.6 {
		t.Errorf("a noisy system has ε = %v, want a little under 0.57", got)
	}
}

func TestSignatureTextRoundTrips(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want, got := rapid.Make[Signature]().Draw(t, "signature"), Signature{}
		text, _ := want.MarshalText()
		if err := got.UnmarshalText(text); err != nil || got != want {
			t.Fatalf("got %v, %v", got, err)
		}
	})
}
