package etcd

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/target"
)

const (
	requestTimeout = time.Second
	maxReplyBytes  = 1 << 20
)

// newHTTPClient uses no proxy, and dials from the lab's own address so that no
// connection can leave the machine once the lab is gone.
func newHTTPClient(from netip.Addr) *http.Client {
	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: from.AsSlice()}, Timeout: requestTimeout}
	return &http.Client{Transport: &http.Transport{DialContext: dialer.DialContext, MaxIdleConnsPerHost: clientsPerNode + 1}}
}

// client speaks to one member's v3 JSON gateway, where bytes are base64 and
// false and empty fields are left out. It never repeats a request.
type client struct {
	http         *http.Client
	url          string
	serializable bool
}

type rangeRequest struct {
	Key          []byte `json:"key"`
	Serializable bool   `json:"serializable"`
}

type keyValue struct {
	Key   []byte `json:"key"`
	Value []byte `json:"value"`
}

// comparison is for equality. With the target VERSION and no version, it holds of a missing key.
type comparison struct {
	Key    []byte `json:"key"`
	Target string `json:"target"`
	Value  []byte `json:"value,omitempty"`
}

type txnOp struct {
	Put keyValue `json:"request_put"`
}

type txnRequest struct {
	Compare []comparison `json:"compare"`
	Success []txnOp      `json:"success"`
}

// response is the fields used of every kind of response.
type response struct {
	Header struct {
		MemberID string `json:"member_id"`
	} `json:"header"`
	KVs       []keyValue `json:"kvs"`
	Succeeded bool       `json:"succeeded"`
	Leader    string     `json:"leader"`
	Message   string     `json:"message"`
}

func decimal(n int) []byte { return strconv.AppendInt(nil, int64(n), 10) }

// apply fails a request only if it was never sent. After any other error, even
// one that etcd reports, a write may still be committed.
func (c client) apply(ctx context.Context, request target.Request) target.Reply {
	reply, err := c.send(ctx, request)
	if err == nil {
		return reply
	}
	if netErr := new(net.OpError); errors.As(err, &netErr) && netErr.Op == "dial" {
		return target.Reply{Type: edn.Fail, Error: netErr.Err.Error()}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return target.Reply{Type: edn.Info, Error: "timeout"}
	}
	return target.Reply{Type: edn.Info, Error: err.Error()}
}

func (c client) send(ctx context.Context, request target.Request) (target.Reply, error) {
	reply, put := target.Reply{Type: edn.OK}, keyValue{decimal(request.Key), decimal(request.Value)}
	var answer response
	var err error
	switch request.F {
	case target.Read:
		answer, err = post(ctx, c, "kv/range", rangeRequest{put.Key, c.serializable})
		if reply.Value = target.Missing; err == nil && len(answer.KVs) > 0 {
			reply.Value, err = strconv.Atoi(string(answer.KVs[0].Value))
		}
	case target.Write:
		_, err = post(ctx, c, "kv/put", put)
	case target.CAS:
		holds := comparison{Key: put.Key, Target: "VALUE", Value: decimal(request.Old)}
		if request.Old == target.Missing {
			holds = comparison{Key: put.Key, Target: "VERSION"}
		}
		if answer, err = post(ctx, c, "kv/txn", txnRequest{[]comparison{holds}, []txnOp{{put}}}); !answer.Succeeded {
			reply.Type = edn.Fail
		}
	}
	return reply, err
}

func (c client) ready(ctx context.Context) error {
	_, err := post(ctx, c, "kv/range", rangeRequest{Key: []byte("ready")})
	return err
}

func (c client) leads(ctx context.Context) bool {
	status, err := post(ctx, c, "maintenance/status", struct{}{})
	return err == nil && status.Leader == status.Header.MemberID
}

func post[Request any](ctx context.Context, c client, path string, request Request) (answer response, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, err := json.Marshal(request)
	if err != nil {
		return answer, err
	}
	httpRequest, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url+"/v3/"+path, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	httpResponse, err := c.http.Do(httpRequest)
	if err != nil {
		return answer, err
	}
	defer httpResponse.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(httpResponse.Body, maxReplyBytes)); err != nil {
		return answer, err
	}
	// Only a header shows that etcd answered: "{}" must not read as a missing key.
	if json.Unmarshal(body, &answer) != nil || httpResponse.StatusCode != http.StatusOK || answer.Header.MemberID == "" {
		return answer, fmt.Errorf("%s: %.200s", httpResponse.Status, cmp.Or(answer.Message, string(body)))
	}
	return answer, nil
}
