package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/sirupsen/logrus"

	"qnemesis/internal/client"
	"qnemesis/internal/experiment/wrapped"
	"qnemesis/internal/store"
	"qnemesis/server"
)

// privateServer is a server on loopback, and a reader of what it stores.
type privateServer struct {
	*wrapped.Server
	store *store.Store
	stop  func() error
	log   io.Writer
}

// openServer serves on a free loopback port, until close.
func openServer(config server.Config, logTo io.Writer) (*privateServer, error) {
	log := logrus.New()
	log.Out, log.Level = logTo, logrus.ErrorLevel
	config.Log = log
	handler, err := server.New(config)
	if err != nil {
		return nil, err
	}
	reader, err := store.Open(config.Data)
	if err != nil {
		return nil, errors.Join(err, handler.Close())
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, errors.Join(err, reader.Close(), handler.Close())
	}
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error, 1)
	go func() { stopped <- serveUntilDone(ctx, listener, handler) }()
	url := "http://" + listener.Addr().String()
	connection := client.New(url, "")
	stop := func() error {
		connection.Close()
		cancel()
		return errors.Join(reader.Close(), <-stopped, handler.Close())
	}
	return &privateServer{&wrapped.Server{URL: url, Client: connection, Handler: handler}, reader, stop, logTo}, nil
}

// close only reports a failure: the journal has everything, and the results are still good.
func (p *privateServer) close() {
	if err := p.stop(); err != nil {
		fmt.Fprintln(p.log, "qnemesis: stopping the server:", err)
	}
}
