package nemesis

import (
	"bufio"
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"slices"

	"qnemesis/timeline"
)

// checkpointFormat is a checkpoint's first line. It changes whenever an older checkpoint would be misread.
const checkpointFormat = "qnemesis campaign 1\n"

// checkpoint follows the two state indexes. They are apart because they are
// all that grows, and gob would hold several copies of them.
type checkpoint struct {
	Campaign campaignState
	Runs     []*runState
}

// Save writes what has been learned, and the open runs.
func (c *Campaign) Save(w io.Writer) error {
	saved := checkpoint{Campaign: c.s}
	for _, run := range c.runs {
		saved.Runs = append(saved.Runs, &run.s)
	}
	slices.SortFunc(saved.Runs, func(a, b *runState) int { return cmp.Compare(a.ID, b.ID) })
	if _, err := io.WriteString(w, checkpointFormat); err != nil {
		return err
	}
	for _, index := range []*timeline.Index{c.states, c.paperStates} {
		if err := index.Save(w); err != nil {
			return err
		}
	}
	return gob.NewEncoder(w).Encode(&saved)
}

// LoadCampaign reads what Save wrote. The runs carry on as they would have.
func LoadCampaign(source io.Reader) (*Campaign, error) {
	c := &Campaign{runs: map[string]*Run{}}
	if err := c.load(bufio.NewReader(source)); err != nil {
		return nil, fmt.Errorf("reading a campaign's checkpoint: %w", err)
	}
	return c, nil
}

func (c *Campaign) load(r *bufio.Reader) (err error) {
	format := make([]byte, len(checkpointFormat))
	if _, err := io.ReadFull(r, format); err != nil {
		return err
	}
	if string(format) != checkpointFormat {
		return errors.New("it is from another version of qnemesis")
	}
	if c.states, err = timeline.LoadIndex(r); err != nil {
		return err
	}
	if c.paperStates, err = timeline.LoadIndex(r); err != nil {
		return err
	}
	var saved checkpoint
	if err := gob.NewDecoder(r).Decode(&saved); err != nil {
		return err
	}
	c.s = saved.Campaign
	for _, state := range saved.Runs {
		c.open(*state)
	}
	return nil
}
