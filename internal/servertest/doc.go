// Package servertest runs a real tine.Server for a test, and has clients that write
// HTTP/1 text and HTTP/2 frames as they are told, valid or not. The tests of the root
// and of the protocol packages share it, and import it as st.
//
// Whatever takes a *testing.T lives until that test ends.
package servertest
