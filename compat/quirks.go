package fasthttp

import "github.com/tinehttp/tine/message"

// Importing this package gives the data types fasthttp's behaviour where tine's own
// differs. Only the requests and responses of a tine.Server are exempt.
var quirks = message.UseFasthttpQuirks()
