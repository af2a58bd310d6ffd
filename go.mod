module github.com/tinehttp/tine

go 1.26.0

require (
	github.com/andybalholm/brotli v1.3.0
	github.com/klauspost/compress v1.21.0
	go.uber.org/goleak v1.3.0
	golang.org/x/sys v0.50.0
)
