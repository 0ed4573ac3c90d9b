package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/sirupsen/logrus"

	"qnemesis/internal/store"
	"qnemesis/server"
)

// startServer serves on a free loopback port, until stop.
func startServer(config server.Config, logTo io.Writer) (address string, stop func() error, err error) {
	log := logrus.New()
	log.Out, log.Level = logTo, logrus.ErrorLevel
	config.Log = log
	handler, err := server.New(config)
	if err != nil {
		return "", nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, errors.Join(err, handler.Close())
	}
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error, 1)
	go func() { stopped <- serveUntilDone(ctx, listener, handler) }()
	return listener.Addr().String(), func() error {
		cancel()
		return errors.Join(<-stopped, handler.Close())
	}, nil
}

// privateServer is a server on loopback, and a reader of what it stores.
type privateServer struct {
	address string
	store   *store.Store
	stop    func() error
	log     io.Writer
}

func openServer(config server.Config, log io.Writer) (*privateServer, error) {
	address, stop, err := startServer(config, log)
	if err != nil {
		return nil, err
	}
	reader, err := store.Open(config.Data)
	if err != nil {
		return nil, errors.Join(err, stop())
	}
	return &privateServer{address, reader, stop, log}, nil
}

// close only reports a failure: the journal has everything, and the results are still good.
func (p *privateServer) close() {
	if err := errors.Join(p.store.Close(), p.stop()); err != nil {
		fmt.Fprintln(p.log, "qnemesis: stopping the server:", err)
	}
}
