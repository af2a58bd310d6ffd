package fasthttp

import "time"

// This file gives each kind of client the variants of Do.

var defaultClient Client

// Do is [Client.Do] on a shared Client with the default settings, as the other functions
// are that have the names of its methods.
func Do(req *Request, resp *Response) error { return defaultClient.Do(req, resp) }

// DoTimeout is Do within timeout, after which it returns ErrTimeout.
func DoTimeout(req *Request, resp *Response, timeout time.Duration) error {
	return doTimeout(&defaultClient, req, resp, timeout)
}

// DoDeadline is Do until deadline, after which it returns ErrTimeout.
func DoDeadline(req *Request, resp *Response, deadline time.Time) error {
	return doTimeout(&defaultClient, req, resp, time.Until(deadline))
}

// DoRedirects is Do, and follows that many redirects. It leaves req as it was last sent.
func DoRedirects(req *Request, resp *Response, maxRedirectsCount int) error {
	return doRedirects(&defaultClient, req, resp, maxRedirectsCount)
}

// Get fetches url, follows redirects, and returns the body in the memory of dst if it fits.
func Get(dst []byte, url string) (statusCode int, body []byte, err error) {
	return fetch(&defaultClient, dst, url, func(*Request) {})
}

// GetTimeout is Get within timeout.
func GetTimeout(dst []byte, url string, timeout time.Duration) (statusCode int, body []byte, err error) {
	return getTimeout(&defaultClient, dst, url, timeout)
}

// GetDeadline is Get until deadline.
func GetDeadline(dst []byte, url string, deadline time.Time) (statusCode int, body []byte, err error) {
	return getTimeout(&defaultClient, dst, url, time.Until(deadline))
}

// Post is Get that posts a form, which may be nil.
func Post(dst []byte, url string, postArgs *Args) (statusCode int, body []byte, err error) {
	return post(&defaultClient, dst, url, postArgs)
}

// DoTimeout is Do within timeout, after which it returns ErrTimeout.
func (c *Client) DoTimeout(req *Request, resp *Response, timeout time.Duration) error {
	return doTimeout(c, req, resp, timeout)
}

// DoDeadline is Do until deadline, after which it returns ErrTimeout.
func (c *Client) DoDeadline(req *Request, resp *Response, deadline time.Time) error {
	return doTimeout(c, req, resp, time.Until(deadline))
}

// DoRedirects is Do, and follows that many redirects. It leaves req as it was last sent.
func (c *Client) DoRedirects(req *Request, resp *Response, maxRedirectsCount int) error {
	return doRedirects(c, req, resp, maxRedirectsCount)
}

// Get fetches url, follows redirects, and returns the body in the memory of dst if it fits.
func (c *Client) Get(dst []byte, url string) (statusCode int, body []byte, err error) {
	return fetch(c, dst, url, func(*Request) {})
}

// GetTimeout is Get within timeout.
func (c *Client) GetTimeout(dst []byte, url string, timeout time.Duration) (statusCode int, body []byte, err error) {
	return getTimeout(c, dst, url, timeout)
}

// GetDeadline is Get until deadline.
func (c *Client) GetDeadline(dst []byte, url string, deadline time.Time) (statusCode int, body []byte, err error) {
	return getTimeout(c, dst, url, time.Until(deadline))
}

// Post is Get that posts a form, which may be nil.
func (c *Client) Post(dst []byte, url string, postArgs *Args) (statusCode int, body []byte, err error) {
	return post(c, dst, url, postArgs)
}

// DoTimeout is Do within timeout, after which it returns ErrTimeout.
func (c *HostClient) DoTimeout(req *Request, resp *Response, timeout time.Duration) error {
	return doTimeout(c, req, resp, timeout)
}

// DoDeadline is Do until deadline, after which it returns ErrTimeout.
func (c *HostClient) DoDeadline(req *Request, resp *Response, deadline time.Time) error {
	return doTimeout(c, req, resp, time.Until(deadline))
}

// DoRedirects is Do, and follows that many redirects. It leaves req as it was last sent.
func (c *HostClient) DoRedirects(req *Request, resp *Response, maxRedirectsCount int) error {
	return doRedirects(c, req, resp, maxRedirectsCount)
}

// Get fetches url, follows redirects, and returns the body in the memory of dst if it fits.
func (c *HostClient) Get(dst []byte, url string) (statusCode int, body []byte, err error) {
	return fetch(c, dst, url, func(*Request) {})
}

// GetTimeout is Get within timeout.
func (c *HostClient) GetTimeout(dst []byte, url string, timeout time.Duration) (statusCode int, body []byte, err error) {
	return getTimeout(c, dst, url, timeout)
}

// GetDeadline is Get until deadline.
func (c *HostClient) GetDeadline(dst []byte, url string, deadline time.Time) (statusCode int, body []byte, err error) {
	return getTimeout(c, dst, url, time.Until(deadline))
}

// Post is Get that posts a form, which may be nil.
func (c *HostClient) Post(dst []byte, url string, postArgs *Args) (statusCode int, body []byte, err error) {
	return post(c, dst, url, postArgs)
}
