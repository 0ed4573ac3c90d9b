// Package server serves the engine over HTTP, in EDN or JSON.
//
// Each campaign applies an input, journals it, and only then replies. So what
// was acknowledged outlives the process, and a new Server on the same data
// carries the open runs on with the same decisions.
package server

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"qnemesis/internal/api"
	"qnemesis/internal/mallory"
	"qnemesis/internal/store"
	"qnemesis/internal/strategy"
	"qnemesis/nemesis"
)

// The defaults of Config.
const (
	// DefaultExpireAfter is long because a test is silent while its checker works.
	DefaultExpireAfter     = 24 * time.Hour
	DefaultCheckpointEvery = 30 * time.Second
	DefaultMaxOpenRuns     = 1000
)

// Config configures a Server. Every field has a default.
type Config struct {
	// Data is the store's folder. The default is qnemesis-data.
	Data string
	// Token, if set, is asked of every request but /healthz. Without one, only
	// requests over loopback are answered.
	Token string
	// Log defaults to logrus's standard logger.
	Log logrus.FieldLogger
	// ExpireAfter is how long a silent run stays open.
	ExpireAfter time.Duration
	// CheckpointEvery bounds how much of the journal a restart has to replay.
	CheckpointEvery time.Duration
	MaxOpenRuns     int
	Mallory         MalloryConfig
	// Play, if set, gives each run a Player. An error refuses the run.
	Play func(nemesis.Setup) (Player, error)
	// Replay is for qnemesis's own commands. It is the strategy of every run, each of which must ask for jepsen.
	Replay strategy.Strategy
}

// Server is an http.Handler. It must be closed.
type Server struct {
	config  Config
	log     logrus.FieldLogger
	store   *store.Store
	metrics *metrics
	routes  http.Handler
	mallory *mallory.Bridge

	closing   chan struct{}
	upkeep    sync.WaitGroup
	closeOnce func() error

	// mu guards the fields below. It may be taken while a campaign is locked, never the reverse.
	mu        sync.Mutex
	campaigns map[store.Campaign]*campaign
	runs      map[string]*openRun
}

// New opens the store, and takes up the runs that were open in it.
func New(config Config) (*Server, error) {
	if config.ExpireAfter < 0 || config.CheckpointEvery < 0 || config.MaxOpenRuns < 0 {
		return nil, errors.New("a server's periods and limits can't be negative")
	}
	config.ExpireAfter = cmp.Or(config.ExpireAfter, DefaultExpireAfter)
	config.CheckpointEvery = cmp.Or(config.CheckpointEvery, DefaultCheckpointEvery)
	config.MaxOpenRuns = cmp.Or(config.MaxOpenRuns, DefaultMaxOpenRuns)
	db, err := store.Open(cmp.Or(config.Data, store.DefaultDir))
	if err != nil {
		return nil, err
	}
	s := &Server{
		config: config, log: config.Log, store: db, closing: make(chan struct{}),
		campaigns: map[store.Campaign]*campaign{}, runs: map[string]*openRun{},
	}
	if s.log == nil {
		s.log = logrus.StandardLogger()
	}
	s.metrics = newMetrics(func() int { return len(s.openRuns()) })
	s.routes = s.router()
	s.closeOnce = sync.OnceValue(s.close)
	if err := s.openMallory(); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	if err := s.resume(); err != nil {
		return nil, errors.Join(err, s.mallory.Close(), db.Close())
	}
	s.upkeep.Go(s.keepUp)
	return s, nil
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.routes.ServeHTTP(w, r) }

// Close takes checkpoints and closes the store. Open runs stay open in it.
func (s *Server) Close() error { return s.closeOnce() }

func (s *Server) close() error {
	errs := []error{s.mallory.Close()}
	close(s.closing)
	s.upkeep.Wait()
	for _, c := range s.activeCampaigns() {
		errs = append(errs, c.locked(c.unload))
	}
	return errors.Join(append(errs, s.store.Close())...)
}

func (s *Server) isClosing() bool {
	select {
	case <-s.closing:
		return true
	default:
		return false
	}
}

func (s *Server) resume() error {
	if err := s.store.Claim(); err != nil {
		return err
	}
	if err := s.letShrink(); err != nil {
		s.log.Warn(err)
	}
	runs, runsErr := s.store.Runs()
	unsaved, unsavedErr := s.store.Unsaved()
	if runsErr != nil {
		return runsErr
	} else if unsavedErr != nil {
		s.log.Errorf("reading the journal: %v", unsavedErr)
	}
	for _, run := range runs {
		if run.Served && !run.Finished {
			s.enrol(run.ID, run.Campaign, run.Updated).log().Info("run resumed")
		}
	}
	// A campaign that can't be loaded must not stop the others.
	for _, c := range s.activeCampaigns() {
		if err := c.locked(c.load); err != nil {
			s.log.Error(err)
		}
	}
	for _, key := range unsaved {
		if s.campaigns[key] != nil {
			continue
		}
		// Its journal would otherwise stay until its next run, and its runs couldn't be pruned.
		if err := s.checkpointNow(key); err != nil {
			s.log.Error(err)
		}
	}
	return nil
}

// admit makes room for a new run.
func (s *Server) admit(key store.Campaign) (*openRun, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.runs) >= s.config.MaxOpenRuns {
		return nil, refuse(http.StatusTooManyRequests, "%d runs are open, which is the limit: finish one first", len(s.runs))
	}
	return s.enrol(store.NewRunID(), key, time.Now()), nil
}

// enrol needs s.mu.
func (s *Server) enrol(id string, key store.Campaign, lastInput time.Time) *openRun {
	s.runs[id] = &openRun{id: id, campaign: s.join(key), lastInput: lastInput, heard: lastInput, armed: api.NewArmedSet()}
	return s.runs[id]
}

// join returns a campaign, which stays on the server until the caller leaves it. It needs s.mu.
func (s *Server) join(key store.Campaign) *campaign {
	c := s.campaigns[key]
	if c == nil {
		c = &campaign{server: s, key: key}
		s.campaigns[key] = c
	}
	c.members.Add(1)
	return c
}

// dismiss takes a campaign off the server, unless it has members. Its successor loads
// from the store, so the caller must see to it that this one writes no more.
func (s *Server) dismiss(c *campaign) (gone bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if gone = c.members.Load() == 0; gone && s.campaigns[c.key] == c {
		delete(s.campaigns, c.key)
	}
	return gone
}

// discharge takes a run off the list of open ones.
func (s *Server) discharge(run *openRun) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.runs, run.id)
}

// openRun returns nil for a run that is finished or unknown.
func (s *Server) openRun(id string) *openRun {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.runs[id]
}

func (s *Server) openRuns() []*openRun {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.runs))
}

func (s *Server) activeCampaigns() []*campaign {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.campaigns))
}
