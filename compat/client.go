package fasthttp

import (
	"crypto/tls"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// Client sends each request to the host that its URL names, through a HostClient that it
// makes from the fields of the same names. Its methods may be called concurrently. It
// must not be copied.
type Client struct {
	// ConfigureClient may change each new HostClient. Its error fails the call.
	ConfigureClient func(hc *HostClient) error
	// MaxConnsPerHost is the MaxConns of each HostClient.
	MaxConnsPerHost int

	Transport                     RoundTripper
	DialTimeout                   DialFuncWithTimeout
	Dial                          DialFunc
	TLSConfig                     *tls.Config
	RetryIf                       RetryIfFunc
	RetryIfErr                    RetryIfErrFunc
	RetryIfErrUpstream            RetryIfErrUpstreamFunc
	Name                          string
	MaxConnDuration               time.Duration
	MaxIdleConnDuration           time.Duration
	MaxIdemponentCallAttempts     int
	ReadBufferSize                int
	WriteBufferSize               int
	ReadTimeout                   time.Duration
	WriteTimeout                  time.Duration
	MaxResponseBodySize           int
	MaxConnWaitTimeout            time.Duration
	ConnPoolStrategy              ConnPoolStrategyType
	NoDefaultUserAgentHeader      bool
	DialDualStack                 bool
	DisableHeaderNamesNormalizing bool
	DisablePathNormalizing        bool
	StreamResponseBody            bool

	mu       sync.RWMutex
	hosts    map[origin]*HostClient
	sweeping bool
}

type origin struct {
	host  string
	isTLS bool
}

// sweepInterval is how often a Client forgets the hosts that it has no connection to.
const sweepInterval = 10 * time.Second

// Do sends req and fills in resp, which may be nil. It follows no redirect.
func (c *Client) Do(req *Request, resp *Response) error {
	u, err := req.CheckedURI()
	if err != nil {
		return err
	}
	isTLS := string(u.Scheme()) == "https"
	if !isTLS && string(u.Scheme()) != "http" {
		return fmt.Errorf("fasthttp: unsupported protocol %q: only http and https are supported", u.Scheme())
	}
	hc, err := c.hold(u.Host(), isTLS)
	if err != nil {
		return err
	}
	defer hc.holders.Add(-1)
	return hc.Do(req, resp)
}

// hold returns the HostClient of a host, which no sweep takes while it has holders.
func (c *Client) hold(host []byte, isTLS bool) (*HostClient, error) {
	c.mu.RLock()
	hc := c.hosts[origin{string(host), isTLS}]
	if hc != nil {
		hc.holders.Add(1)
	}
	c.mu.RUnlock()
	if hc != nil {
		return hc, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	key := origin{string(host), isTLS}
	hc = c.hosts[key]
	if hc == nil {
		var err error
		hc, err = c.newHost(key)
		if err != nil {
			return nil, err
		}
		if c.hosts == nil {
			c.hosts = make(map[origin]*HostClient)
		}
		c.hosts[key] = hc
		if !c.sweeping {
			c.sweeping = true
			time.AfterFunc(sweepInterval, c.sweep)
		}
	}
	hc.holders.Add(1)
	return hc, nil
}

func (c *Client) newHost(o origin) (*HostClient, error) {
	if strings.Contains(o.host, ",") { // Addr would take it for a list
		return nil, fmt.Errorf("%w: the host has a comma", ErrorInvalidURI)
	}
	hc := &HostClient{
		Addr:                          AddMissingPort(o.host, o.isTLS),
		IsTLS:                         o.isTLS,
		MaxConns:                      c.MaxConnsPerHost,
		Transport:                     c.Transport,
		DialTimeout:                   c.DialTimeout,
		Dial:                          c.Dial,
		TLSConfig:                     c.TLSConfig,
		RetryIf:                       c.RetryIf,
		RetryIfErr:                    c.RetryIfErr,
		RetryIfErrUpstream:            c.RetryIfErrUpstream,
		Name:                          c.Name,
		MaxConnDuration:               c.MaxConnDuration,
		MaxIdleConnDuration:           c.MaxIdleConnDuration,
		MaxIdemponentCallAttempts:     c.MaxIdemponentCallAttempts,
		ReadBufferSize:                c.ReadBufferSize,
		WriteBufferSize:               c.WriteBufferSize,
		ReadTimeout:                   c.ReadTimeout,
		WriteTimeout:                  c.WriteTimeout,
		MaxResponseBodySize:           c.MaxResponseBodySize,
		MaxConnWaitTimeout:            c.MaxConnWaitTimeout,
		ConnPoolStrategy:              c.ConnPoolStrategy,
		NoDefaultUserAgentHeader:      c.NoDefaultUserAgentHeader,
		DialDualStack:                 c.DialDualStack,
		DisableHeaderNamesNormalizing: c.DisableHeaderNamesNormalizing,
		DisablePathNormalizing:        c.DisablePathNormalizing,
		StreamResponseBody:            c.StreamResponseBody,
	}
	if c.ConfigureClient == nil {
		return hc, nil
	}
	return hc, c.ConfigureClient(hc)
}

func (c *Client) sweep() {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.hosts, func(_ origin, hc *HostClient) bool { return hc.holders.Load() == 0 && hc.ConnsCount() == 0 })
	c.sweeping = len(c.hosts) > 0
	if c.sweeping {
		time.AfterFunc(sweepInterval, c.sweep)
	}
}

func (c *Client) allHosts() []*HostClient {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Values(c.hosts))
}

// CloseIdleConnections closes the connections that no call is using.
func (c *Client) CloseIdleConnections() {
	for _, hc := range c.allHosts() {
		hc.CloseIdleConnections()
	}
}

// ConnsCount returns the number of connections to all hosts.
func (c *Client) ConnsCount() (n int) {
	for _, hc := range c.allHosts() {
		n += hc.ConnsCount()
	}
	return n
}

// IdleConnsCount returns the number of connections that no call is using.
func (c *Client) IdleConnsCount() (n int) {
	for _, hc := range c.allHosts() {
		n += hc.IdleConnsCount()
	}
	return n
}
