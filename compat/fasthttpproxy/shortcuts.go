package fasthttpproxy

import (
	"net"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/valyala/fasthttp"
)

// FasthttpHTTPDialer dials through proxy, which is "user:password@host:port" or a URL.
// If that is malformed, every dial fails.
func FasthttpHTTPDialer(proxy string) fasthttp.DialFunc { return through(proxy, false, 0) }

// FasthttpHTTPDialerTimeout gives timeout to the dial, and again to the tunnel.
func FasthttpHTTPDialerTimeout(proxy string, timeout time.Duration) fasthttp.DialFunc {
	return through(proxy, false, timeout)
}

// FasthttpHTTPDialerDualStack is FasthttpHTTPDialer over IPv4 or IPv6.
func FasthttpHTTPDialerDualStack(proxy string) fasthttp.DialFunc { return through(proxy, true, 0) }

// FasthttpHTTPDialerDualStackTimeout is FasthttpHTTPDialerTimeout over IPv4 or IPv6.
func FasthttpHTTPDialerDualStackTimeout(proxy string, timeout time.Duration) fasthttp.DialFunc {
	return through(proxy, true, timeout)
}

// FasthttpSocksDialer dials through a proxy such as "socks5://localhost:9050".
func FasthttpSocksDialer(proxyAddr string) fasthttp.DialFunc { return through(proxyAddr, false, 0) }

// FasthttpSocksDialerDualStack is FasthttpSocksDialer over IPv4 or IPv6.
func FasthttpSocksDialerDualStack(proxyAddr string) fasthttp.DialFunc {
	return through(proxyAddr, true, 0)
}

// FasthttpProxyHTTPDialer dials as HTTP_PROXY, HTTPS_PROXY and NO_PROXY now say.
func FasthttpProxyHTTPDialer() fasthttp.DialFunc { //nolint:revive // the name is the API's
	return FasthttpProxyHTTPDialerTimeout(0)
}

// FasthttpProxyHTTPDialerTimeout gives timeout to the dial, and again to the tunnel.
func FasthttpProxyHTTPDialerTimeout(timeout time.Duration) fasthttp.DialFunc { //nolint:revive // the name is the API's
	return orFailing((&Dialer{Timeout: timeout, ConnectTimeout: timeout}).GetDialFunc(true))
}

func through(proxy string, dualStack bool, timeout time.Duration) fasthttp.DialFunc {
	d := &Dialer{
		Config:        httpproxy.Config{HTTPProxy: proxy, HTTPSProxy: proxy},
		DialDualStack: dualStack, Timeout: timeout, ConnectTimeout: timeout,
	}
	return orFailing(d.GetDialFunc(false))
}

// orFailing never returns nil, with which a client would go around the proxy.
func orFailing(dial fasthttp.DialFunc, err error) fasthttp.DialFunc {
	if err != nil {
		return func(string) (net.Conn, error) { return nil, err }
	}
	return dial
}
