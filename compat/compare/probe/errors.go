package main

import (
	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/fasthttputil"
	"github.com/valyala/fasthttp/prefork"
)

// probeErrorTexts compares the exported errors, whose texts frameworks send to their clients.
func probeErrorTexts() {
	for name, err := range map[string]error{
		"ErrAlreadyServing":                      fasthttp.ErrAlreadyServing, //nolint:staticcheck // it is exported still
		"ErrBadTrailer":                          fasthttp.ErrBadTrailer,
		"ErrBodyTooLarge":                        fasthttp.ErrBodyTooLarge,
		"ErrConcurrencyLimit":                    fasthttp.ErrConcurrencyLimit,
		"ErrConnPoolStrategyNotImpl":             fasthttp.ErrConnPoolStrategyNotImpl,
		"ErrConnectionClosed":                    fasthttp.ErrConnectionClosed,
		"ErrContentEncodingUnsupported":          fasthttp.ErrContentEncodingUnsupported,
		"ErrDeadlineUpdatesDisabled":             fasthttp.ErrDeadlineUpdatesDisabled,
		"ErrDialTimeout":                         fasthttp.ErrDialTimeout,
		"ErrDuplicateContentLength":              fasthttp.ErrDuplicateContentLength,
		"ErrEmptyRequestURI":                     fasthttp.ErrEmptyRequestURI,
		"ErrExtraWhitespaceInRequestLine":        fasthttp.ErrExtraWhitespaceInRequestLine,
		"ErrGetOnly":                             fasthttp.ErrGetOnly,
		"ErrHostClientRedirectToDifferentScheme": fasthttp.ErrHostClientRedirectToDifferentScheme,
		"ErrInvalidCookieValue":                  fasthttp.ErrInvalidCookieValue,
		"ErrMissingFile":                         fasthttp.ErrMissingFile,
		"ErrMissingLocation":                     fasthttp.ErrMissingLocation,
		"ErrMissingRequestMethod":                fasthttp.ErrMissingRequestMethod,
		"ErrNeedMore":                            fasthttp.ErrNeedMore,
		"ErrNilConnection":                       fasthttp.ErrNilConnection,
		"ErrNoArgValue":                          fasthttp.ErrNoArgValue,
		"ErrNoAvailableClients":                  fasthttp.ErrNoAvailableClients,
		"ErrNoCookies":                           fasthttp.ErrNoCookies,
		"ErrNoFreeConns":                         fasthttp.ErrNoFreeConns,
		"ErrNoMultipartForm":                     fasthttp.ErrNoMultipartForm,
		"ErrNonNumericChars":                     fasthttp.ErrNonNumericChars,
		"ErrPerIPConnLimit":                      fasthttp.ErrPerIPConnLimit,
		"ErrPipelineOverflow":                    fasthttp.ErrPipelineOverflow,
		"ErrReadingResponseHeaders":              fasthttp.ErrReadingResponseHeaders,
		"ErrReadingResponseTrailer":              fasthttp.ErrReadingResponseTrailer,
		"ErrRedirectBodyStream":                  fasthttp.ErrRedirectBodyStream,
		"ErrResponseFirstLineMissingSpace":       fasthttp.ErrResponseFirstLineMissingSpace,
		"ErrSmallReadBuffer":                     fasthttp.ErrSmallReadBuffer,
		"ErrTLSHandshakeTimeout":                 fasthttp.ErrTLSHandshakeTimeout,
		"ErrTimeout":                             fasthttp.ErrTimeout,
		"ErrTooManyRedirects":                    fasthttp.ErrTooManyRedirects,
		"ErrUnexpectedStatusCodeChar":            fasthttp.ErrUnexpectedStatusCodeChar,
		"ErrUnsupportedRequestMethod":            fasthttp.ErrUnsupportedRequestMethod,
		"ErrUnsupportedTransferEncoding":         fasthttp.ErrUnsupportedTransferEncoding,
		"ErrorInvalidURI":                        fasthttp.ErrorInvalidURI,

		"fasthttputil.ErrConnectionClosed":       fasthttputil.ErrConnectionClosed,
		"fasthttputil.ErrInmemoryListenerClosed": fasthttputil.ErrInmemoryListenerClosed,
		"fasthttputil.ErrTimeout":                fasthttputil.ErrTimeout,

		"prefork.ErrCommandProducerNilCmd":     prefork.ErrCommandProducerNilCmd,
		"prefork.ErrCommandProducerNotStarted": prefork.ErrCommandProducerNotStarted,
		"prefork.ErrOnlyReuseportOnWindows":    prefork.ErrOnlyReuseportOnWindows,
		"prefork.ErrOverRecovery":              prefork.ErrOverRecovery,
	} {
		report("text/"+name, err.Error())
	}
}
