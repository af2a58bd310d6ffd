// Package fiber tests Fiber v2 and v3 on compat where their own suites cannot: the proxy
// middleware, whose tests need more than loopback, and v2's Prefork. It is a module of its
// own, so that compat does not depend on Fiber.
package fiber
