package lab

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path"
	"slices"
	"time"

	"qnemesis/edn"
)

const maxPowerRequest = 1 << 20

// switchboard lets the control command reach the lab's disks, for qnemesis.jepsen.power. It takes a POST of
// {:hosts […] :folders […]} to URL/ACTION. The URL is on loopback, and ends in a secret that only the command is given.
type switchboard struct {
	lab    *Lab
	secret string
}

func (l *Lab) openSwitchboard() (url string, server io.Closer, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	board := switchboard{l, "/" + rand.Text()}
	serving := &http.Server{Handler: board, ReadHeaderTimeout: time.Minute}
	go func() { _ = serving.Serve(listener) }()
	return "http://" + listener.Addr().String() + board.secret, serving, nil
}

func (s switchboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost || subtle.ConstantTimeCompare([]byte(path.Dir(r.URL.Path)), []byte(s.secret)) != 1 {
		http.NotFound(w, r)
		return
	}
	inUse, err := s.answer(path.Base(r.URL.Path), http.MaxBytesReader(w, r.Body, maxPowerRequest))
	var names []edn.Value
	for _, host := range inUse {
		names = append(names, edn.String(host.Name))
	}
	reply := edn.Map(edn.Keyword("in-use"), edn.Vector(names...))
	w.Header().Set("Content-Type", "application/edn")
	if err != nil {
		w.WriteHeader(http.StatusConflict)
		reply = edn.Map(edn.Keyword("error"), edn.String(err.Error()))
	}
	_, _ = io.WriteString(w, reply.String())
}

func (s switchboard) answer(action string, body io.Reader) (inUse []*Host, err error) {
	hosts, folders, err := s.read(body)
	if err != nil {
		return nil, err
	}
	p := &s.lab.power
	err = p.do(func() (err error) {
		switch action {
		case "add-disks":
			for _, host := range hosts {
				for _, folder := range folders {
					err = errors.Join(err, p.addDisk(host, folder.Text))
				}
			}
		case "remove-disks":
			err = p.removeDisks(hosts)
		case "sync":
			err = p.sync(hosts)
		case "kill":
			err = p.kill(hosts)
		case "cut":
			inUse, err = p.cut(hosts)
		default:
			err = fmt.Errorf("the lab can't %q", action)
		}
		return err
	})
	return inUse, err
}

func (s switchboard) read(body io.Reader) (hosts []*Host, folders []edn.Value, err error) {
	text, err := io.ReadAll(body)
	if err != nil {
		return nil, nil, err
	}
	request, err := edn.Parse(text)
	if err != nil {
		return nil, nil, err
	}
	names, _ := request.Get("hosts")
	for _, name := range names.Items {
		i := slices.IndexFunc(s.lab.Hosts, func(host *Host) bool { return host.Name == name.Text })
		if i < 0 {
			return nil, nil, fmt.Errorf("%v is not one of the lab's hosts", name)
		}
		hosts = append(hosts, s.lab.Hosts[i])
	}
	listed, _ := request.Get("folders")
	return hosts, listed.Items, nil
}
