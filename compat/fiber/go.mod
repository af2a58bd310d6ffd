module github.com/tinehttp/tine/compat/fiber

go 1.26.0

replace (
	// Fiber asks for an untagged commit of this library, which not every module proxy has.
	github.com/molecule-man/go-brrr => github.com/molecule-man/go-brrr v1.3.1
	github.com/tinehttp/tine => ../..
	github.com/valyala/fasthttp => ../
)

require (
	github.com/gofiber/fiber/v2 v2.52.16
	github.com/gofiber/fiber/v3 v3.8.0
	github.com/valyala/fasthttp v1.83.0
)

require (
	github.com/andybalholm/brotli v1.3.0 // indirect
	github.com/gofiber/schema v1.11.2 // indirect
	github.com/gofiber/utils/v2 v2.6.6 // indirect
	github.com/google/uuid v1.6.0 // indirect
	github.com/klauspost/compress v1.20.5 // indirect
	github.com/mattn/go-colorable v0.1.16 // indirect
	github.com/mattn/go-isatty v0.0.24 // indirect
	github.com/mattn/go-runewidth v0.0.16 // indirect
	github.com/molecule-man/go-brrr v1.3.2-0.20261101111244-7f3bd1ff320b // indirect
	github.com/philhofer/fwd v1.2.1 // indirect
	github.com/rivo/uniseg v0.2.0 // indirect
	github.com/tinehttp/tine v0.0.0-20261231072927-ba9bd55925ac // indirect
	github.com/tinylib/msgp v1.6.5 // indirect
	github.com/valyala/bytebufferpool v1.0.0 // indirect
	golang.org/x/crypto v0.61.0 // indirect
	golang.org/x/net v0.65.0 // indirect
	golang.org/x/sys v0.51.0 // indirect
	golang.org/x/text v0.45.0 // indirect
)
