module github.com/valyala/fasthttp

go 1.26.0

replace github.com/tinehttp/tine => ../

require (
	// A go.mod cannot name its own commit, so this names tine's first, and never changes. It can
	// be fetched, which the go command may insist on, and any later one outranks it. It has none
	// of the packages that we import, so no program builds with it.
	github.com/tinehttp/tine v0.0.0-20261231072927-ba9bd55925ac
	golang.org/x/net v0.65.0
)

require (
	github.com/andybalholm/brotli v1.3.0 // indirect
	github.com/klauspost/compress v1.20.4 // indirect
	github.com/molecule-man/go-brrr v1.3.1 // indirect
	golang.org/x/sys v0.51.0 // indirect
	golang.org/x/text v0.45.0 // indirect
)
