package tine

// Listen is the listener of ListenAndServe, whose port a test needs to learn.
var Listen = listen
