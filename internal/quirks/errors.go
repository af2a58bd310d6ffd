package quirks

// texts has fasthttp's wording of the errors that both APIs export. Frameworks send an
// error's text to their clients, and their users' tests compare it.
var texts = make(map[error]string)

// Reword gives err another text. Its Error method has to call Text. Only compat calls
// Reword, while it is initialised.
func Reword(err error, text string) { texts[err] = text }

// Text returns what Reword has given err, or else own.
func Text(err error, own string) string {
	if text, ok := texts[err]; ok {
		return text
	}
	return own
}

// NewError is errors.New for an error that Reword may be given.
func NewError(text string) error { return &textError{text} }

type textError struct{ text string }

func (e *textError) Error() string { return Text(e, e.text) }
