// Package interop tests tine against other people's routers, clients and browsers.
// It is a module of its own, which keeps them out of tine's go.mod.
package interop
