package tine

import "github.com/tinehttp/tine/internal/transport"

// Listen is the listener of ListenAndServe, whose port a test needs to learn.
var Listen = transport.Listen
