package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"github.com/tidwall/redcon"
)

// patience is how long a request may wait to enter the log.
const patience = time.Second

type server struct {
	raft  *raft.Raft
	lists *lists
	// caughtUpIn is the last term in which this member, as leader, had applied all that came before.
	caughtUpIn atomic.Uint64
}

// handle takes a command and one argument. The error for a request that can have no effect starts with REFUSED.
func (s *server) handle(client redcon.Conn, request redcon.Command) {
	if len(request.Args) != 2 {
		client.WriteError("REFUSED a command has one argument")
		return
	}
	reply, err := s.run(string(request.Args[0]), string(request.Args[1]))
	switch {
	case errors.Is(err, raft.ErrNotLeader), errors.Is(err, raft.ErrEnqueueTimeout), errors.Is(err, raft.ErrLeadershipTransferInProgress):
		client.WriteError("REFUSED " + err.Error())
	case err != nil:
		client.WriteError("ERR " + err.Error())
	default:
		client.WriteBulkString(reply)
	}
}

func (s *server) run(command, argument string) (string, error) {
	switch command {
	case "TRANSACT":
		return s.transact(argument, s.decide)
	case "READ-OWN":
		return s.transact(argument, s.readOwn)
	case "LEADER":
		_, leader := s.raft.LeaderWithID()
		return string(leader), nil
	case "BOOTSTRAP":
		return "", s.bootstrap(strings.Fields(argument))
	case "MEMBERS":
		return s.committedMembers()
	case "ADD":
		return "", s.raft.AddVoter(raft.ServerID(argument), raft.ServerAddress(argument), 0, patience).Error()
	case "REMOVE":
		return "", s.raft.RemoveServer(raft.ServerID(argument), 0, patience).Error()
	case "TRANSFER":
		return "", s.raft.LeadershipTransfer().Error()
	}
	return "", fmt.Errorf("no command is named %q", command)
}

func (s *server) transact(text string, perform func([]step) (outcome, error)) (string, error) {
	var steps []step
	if err := json.Unmarshal([]byte(text), &steps); err != nil {
		return "", err
	}
	done, err := perform(steps)
	if err != nil {
		return "", err
	}
	reply, err := json.Marshal(done)
	return string(reply), err
}

func appends(s step) bool { return s.Value != nil }

// decide answers reads outside the log, as Consul does its consistent ones.
func (s *server) decide(steps []step) (outcome, error) {
	if !slices.ContainsFunc(steps, appends) {
		if err := s.confirmLead(); err != nil {
			return outcome{}, err
		}
		return s.lists.read(steps), nil
	}
	entry, err := json.Marshal(steps)
	if err != nil {
		return outcome{}, err
	}
	applied := s.raft.Apply(entry, patience)
	if err := applied.Error(); err != nil {
		return outcome{}, err
	}
	return applied.Response().(outcome), nil
}

func (s *server) readOwn(steps []step) (outcome, error) {
	if slices.ContainsFunc(steps, appends) {
		return outcome{}, errors.New("a member's own copy can only be read")
	}
	return s.lists.read(steps), nil
}

func (s *server) confirmLead() error {
	term := s.raft.CurrentTerm()
	if s.caughtUpIn.Load() == term {
		return s.inTerm(term, s.raft.VerifyLeader())
	}
	err := s.inTerm(term, s.raft.Barrier(patience))
	if err == nil {
		s.caughtUpIn.Store(term)
	}
	return err
}

// inTerm waits for a request, and fails if another leader may have come and gone meanwhile.
func (s *server) inTerm(term uint64, request raft.Future) error {
	if err := request.Error(); err != nil {
		return err
	}
	if s.raft.CurrentTerm() != term {
		return raft.ErrLeadershipLost
	}
	return nil
}

func (s *server) bootstrap(ids []string) error {
	var founders raft.Configuration
	for _, id := range ids {
		founders.Servers = append(founders.Servers, raft.Server{ID: raft.ServerID(id), Address: raft.ServerAddress(id)})
	}
	return s.raft.BootstrapCluster(founders).Error()
}

// committedMembers reads a leader's latest configuration, and then commits an entry after it.
func (s *server) committedMembers() (string, error) {
	term := s.raft.CurrentTerm()
	if err := s.confirmLead(); err != nil {
		return "", err
	}
	latest := s.raft.GetConfiguration()
	if err := errors.Join(latest.Error(), s.inTerm(term, s.raft.Barrier(patience))); err != nil {
		return "", err
	}
	var ids []string
	for _, member := range latest.Configuration().Servers {
		ids = append(ids, string(member.ID))
	}
	return strings.Join(ids, " "), nil
}
